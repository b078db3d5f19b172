# The service adds each route's query parameters, and serves the whole document as /openapi.json.
openapi: 3.1.0
info:
  title: rp-dag
  version: "1"
  description: >-
    Triggers and the execution log of a workflow platform. Bodies are read as JSON whatever their
    Content-Type, up to 4 MiB. Reads carry an ETag and answer If-None-Match with 304.
    A token is needed only where the service has a key. A time is ISO 8601 (UTC if it has no
    offset), epoch milliseconds, or an age such as 2h. HEAD works wherever GET does. A query
    parameter that a route does not know is ignored, and the answer names it in `warnings`:
    [{code, message}], also in the Rp-Dag-Warnings header.
security: [{bearer: []}, {}]
tags:
  - {name: triggers}
  - {name: history}
  - {name: log}
  - {name: operations}
  - {name: methods, description: The RPC methods of the service that rp-dag replaces.}

# Anchors for what many operations share.
x-shared:
  edit: &edit
    4XX: {$ref: "#/components/responses/Problem"}
    "503": {$ref: "#/components/responses/Problem"}
  read: &read
    <<: *edit
    "304": {description: Unchanged since the ETag in If-None-Match.}
  method: &method
    4XX: {$ref: "#/components/responses/MethodError"}
    "503": {$ref: "#/components/responses/MethodError"}
  runId: &runId {name: id, in: path, required: true, schema: {type: string}, description: "The execution id, percent-encoded."}
  triggerId: &triggerId {name: id, in: path, required: true, schema: {type: string}}
  ifMatch: &ifMatch {name: If-Match, in: header, schema: {type: string}, description: "The trigger's ETag, or its bare revision in quotes. If it has changed since, the answer is 412; a blank header is a 400. Only the ETag notices a revision that was lost and written again."}
  ifStream: &ifStream {name: If-Match, in: header, schema: {type: string}, description: "A plan's etag, or the stream's bare revision, in quotes. If the stream has changed since, the answer is 412. Only the etag notices a revision that was lost and written again."}
  once: &once {name: Idempotency-Key, in: header, schema: {type: string}, description: Sent again by the same subject with the same trigger it creates nothing; with another it is a 409. An empty key is no key.}
  listBody: &listBody
    content: {application/json: {schema: {$ref: "#/components/schemas/ListBody"}}}

paths:
  /v1/workflows:
    get:
      operationId: getWorkflows
      tags: [triggers]
      summary: The catalogue
      responses: {<<: *read, "200": {$ref: "#/components/responses/Workflows"}}
  /v1/triggers:
    get:
      operationId: getTriggers
      tags: [triggers]
      summary: The triggers, oldest first
      responses:
        <<: *read
        "200":
          description: The triggers and the stream's revision.
          content:
            application/json:
              schema:
                type: object
                required: [items, revision, hash]
                properties:
                  owner: {type: string, description: The one that was asked for.}
                  items: {$ref: "#/components/schemas/Triggers"}
                  revision: {type: integer}
                  hash: {$ref: "#/components/schemas/Hash", description: "The stream's head hash at that revision."}
                  at: {$ref: "#/components/schemas/Instant"}
                  now: {$ref: "#/components/schemas/Instant", description: "With `periods`, the service's time."}
                  periods:
                    type: object
                    description: By trigger id, the topics that it has had since it was last enabled, oldest first.
                    additionalProperties:
                      type: array
                      items:
                        type: object
                        required: [revision, topic, since]
                        properties:
                          revision: {type: integer}
                          topic: {type: string}
                          since: {$ref: "#/components/schemas/Instant"}
    post:
      operationId: postTrigger
      tags: [triggers]
      summary: Create a trigger
      parameters: [*once]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/NewTrigger"}}}
      responses: {<<: *edit, "201": {$ref: "#/components/responses/Trigger"}}
  /v1/triggers/{id}:
    parameters: [*triggerId]
    get:
      operationId: getTrigger
      tags: [triggers]
      summary: One trigger
      responses: {<<: *read, "200": {$ref: "#/components/responses/Trigger"}}
    patch:
      operationId: patchTrigger
      tags: [triggers]
      summary: Change the fields that the body names
      parameters: [*ifMatch]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TriggerSettings"}}}
      responses: {<<: *edit, "200": {$ref: "#/components/responses/Trigger"}}
    delete:
      operationId: removeTrigger
      tags: [triggers]
      summary: Delete a trigger; its history stays
      parameters: [*ifMatch]
      responses: {<<: *edit, "204": {description: Deleted.}}
  /v1/triggers/match:
    get:
      operationId: matchTopic
      tags: [triggers]
      summary: What a topic runs, and why the triggers that come close do not
      responses:
        <<: *read
        "200":
          description: The triggers that fire, and the misses.
          content: {application/json: {schema: {$ref: "#/components/schemas/Match"}}}
  /v1/triggers/apply:
    post:
      operationId: applyTriggers
      tags: [triggers]
      summary: Make the triggers agree with a list, all or nothing
      parameters: [*ifStream]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - &entries {type: array, items: {$ref: "#/components/schemas/TriggerSettings", properties: {id: {type: string}}}}
                - {type: object, required: [triggers], properties: {owner: &listOwner {type: string, description: "The list covers only this owner's triggers; without it, only those with no owner."}, triggers: *entries}}
                - {type: object, required: [items], properties: {owner: *listOwner, items: *entries}}
      responses:
        <<: *edit
        "200":
          description: The changes.
          content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}
  /v1/triggers/restore:
    post:
      operationId: restoreTriggers
      tags: [history]
      summary: Put one trigger, or all, back as they stood, with new events
      parameters: [*ifStream]
      responses:
        <<: *edit
        "200":
          description: The changes.
          content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}
  /v1/triggers/rollout:
    post:
      operationId: getRollout
      tags: [triggers]
      summary: Whether an edit is live on the runtimes that it concerns
      description: This is a read. It takes a body because an edit may name more scripts than a URL can hold.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                revision: {type: [integer, "null"], minimum: 0, description: "The edit's revision; the latest by default."}
                scripts: {type: array, items: {type: string}, description: "The scripts before and after the edit. With none, it concerns every runtime."}
                enabledScripts: {type: array, items: {type: string}, description: The scripts that some runtime must be able to run.}
      responses:
        <<: *edit
        "200":
          description: The verdict.
          content:
            application/json:
              schema:
                type: object
                required: [revision, state, message, lacking, troubled, partial]
                properties:
                  revision: {type: integer}
                  state: {enum: [live, unconfirmed, waiting, unserved, unknown], description: "It is unserved if no runtime can run an enabled script, and unknown if no runtime is listed."}
                  message: {type: string}
                  lacking: {type: array, items: {$ref: "#/components/schemas/Runtime"}, description: The runtimes that it concerns and that do not hold it.}
                  troubled: {type: array, items: {$ref: "#/components/schemas/Runtime"}, description: The runtimes that hold it and may not be firing.}
                  partial: {type: boolean, description: "The list of runtimes was full, so some may be missing."}
  /v1/runtimes:
    get:
      operationId: getRuntimes
      tags: [triggers]
      summary: Which revision of the triggers each runtime holds
      responses:
        <<: *read
        "200":
          description: The runtimes heard from in the last hour and the dead ones that none has replaced, by name, and the stream's revision.
          content:
            application/json:
              schema:
                type: object
                required: [items, revision]
                properties:
                  items: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Runtime"}}
                  revision: {type: integer}
                  turnedAwayAt: {type: integer, description: "When the full list last refused a runtime, if in the last hour. Some may then be missing."}
  /v1/runtimes/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string, minLength: 1, maxLength: 200}, description: "Percent-encoded, with no control characters."}
    put:
      operationId: reportRuntime
      tags: [triggers]
      summary: Say which triggers a runtime holds
      description: It replaces the last report. A new name is a 409 while 1,000 runtimes are listed.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RuntimeReport"}}}
      responses: {<<: *edit, "204": {description: Noted.}}
    delete:
      operationId: forgetRuntime
      tags: [triggers]
      summary: Take a runtime off the list until it next reports
      responses: {<<: *edit, "204": {description: "It is not listed, or no longer."}}
  /v1/history:
    get:
      operationId: getHistory
      tags: [history]
      summary: Trigger events, oldest first
      responses:
        <<: *read
        "200":
          description: A page of events and the stream's latest revision.
          content:
            application/json:
              schema:
                type: object
                required: [items, revision]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Event"}}
                  revision: {type: integer}
                  nextCursor: {type: [string, "null"]}
                  since: {type: [string, "null"], description: The instant that was understood.}
                  until: {type: [string, "null"]}
            text/csv: {}
  /v1/history/diff:
    get:
      operationId: diffHistory
      tags: [history]
      summary: How the triggers differ between two revisions or times
      responses:
        <<: *read
        "200":
          description: The changes.
          content: {application/json: {schema: {type: object, required: [from, to, items], properties: {from: {$ref: "#/components/schemas/Point"}, to: {$ref: "#/components/schemas/Point"}, items: {$ref: "#/components/schemas/Changes"}}}}}
  /v1/history/export:
    get:
      operationId: exportHistory
      tags: [history]
      summary: Every event, as the lines that the hashes cover
      description: It needs a token without `workflows` or `owners`.
      responses:
        <<: *read
        "200":
          description: 'JSON Lines. A damaged event has a line {"damaged": {revision, message}}.'
          content: {application/jsonl: {}}
  /v1/history/verification:
    get:
      operationId: verifyHistory
      tags: [history]
      summary: Check the chain, and that its replay equals the triggers being served
      responses:
        <<: *read
        "200":
          description: The verdict.
          content: {application/json: {schema: {$ref: "#/components/schemas/Verification"}}}
  /v1/actions:
    get:
      operationId: listActions
      tags: [history]
      summary: Who erased, pinned, resolved, muted or snoozed, or took that back, newest first
      responses:
        <<: *read
        "200":
          description: A page of actions.
          content:
            application/json:
              schema:
                type: object
                required: [items, nextCursor]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Action"}}
                  nextCursor: {type: [string, "null"]}
            text/csv: {}
  /v1/commits:
    post:
      operationId: postCommit
      tags: [log]
      summary: Store the entries that these cache keys hold
      requestBody: &keys
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [keys]
              properties:
                keys: {type: array, maxItems: 5000, items: {type: string}}
      responses: {<<: *edit, "200": {$ref: "#/components/responses/Verdict"}}
  /v1/executions:
    get:
      operationId: getExecutions
      tags: [log]
      summary: Runs, latest start first
      responses:
        <<: *read
        "200":
          description: A page of runs.
          content:
            application/json:
              schema:
                type: object
                required: [items, nextCursor]
                properties:
                  items: {$ref: "#/components/schemas/Runs", items: {properties: {derived: {$ref: "#/components/schemas/RunFacts"}}}}
                  nextCursor: {type: [string, "null"]}
                  totalCount: {type: [integer, "null"], description: "All that match, on every page. Null with in=nodes."}
                  stoppedEarly: {type: boolean, description: "With in=nodes. True if time ran out before the page was full: go on from nextCursor."}
                  withoutRecord: {type: array, description: "With in=nodes and no filter but q: matching runs of which only nodes have arrived. They come first, and count towards limit.", items: {type: object, required: [id], properties: {id: {type: string}, matchedNode: {type: object, required: [seq, node]}}}}
                  behind: {$ref: "#/components/schemas/Behind"}
    delete:
      operationId: eraseExecutions
      tags: [log]
      summary: Erase the trees of one page of that list
      description: At least one filter is needed, and an unknown or blank parameter is refused. Repeat it with nextCursor until that is null. To take no more than a dry run showed, post that answer to /v1/erasures.
      responses:
        <<: *edit
        "200":
          description: Each tree that the page's runs are in. A tree that was not erased can come again on a later page.
          content:
            application/json:
              schema:
                type: object
                required: [items, names, filter, sample, matched, nextCursor, actionId]
                properties:
                  actionId: {type: [string, "null"], description: "The action that records it, or null if nothing has been erased yet."}
                  items: {type: array, items: {$ref: "#/components/schemas/Erasure"}}
                  names: {type: array, items: {$ref: "#/components/schemas/NameErasure"}, description: "On the last page: the names in the counts that hold all the words of q."}
                  filter: {type: object, additionalProperties: {type: array, items: {type: string}}, description: The filters as they were given.}
                  sample: {type: array, description: Up to five of the latest runs on this page., items: {type: object, required: [id, workflow, status, startedAt]}}
                  matched: {type: integer, description: The runs on this page.}
                  nextCursor: {type: [string, "null"]}
                  totalCount: {type: [integer, "null"]}
                  behind: {$ref: "#/components/schemas/Behind"}
  /v1/erasures:
    post:
      operationId: confirmErasure
      tags: [log]
      summary: Erase what a dry run showed, and no more
      description: The body is one page of a dry run's answer. All of it takes effect in one transaction.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [items]
              properties:
                items:
                  type: array
                  maxItems: 1000
                  items:
                    type: object
                    required: [id, runs]
                    properties:
                      id: {type: string}
                      runs: {type: [integer, "null"], description: The most that its tree may have. Null accepts any size.}
                      pinned: {type: boolean, description: "Unless this is true, a pinned tree is left."}
                names: {type: array, items: {type: object, required: [kind, workflow, name]}}
                filter: {type: object, description: Its words are kept out of the stored reason.}
      responses:
        <<: *edit
        "200":
          description: Each of those trees and names that was still there, and whether it was erased.
          content:
            application/json:
              schema:
                type: object
                required: [items, names, actionId]
                properties:
                  actionId: {type: [string, "null"], description: "The action that records it, or null if nothing has been erased yet."}
                  items: {type: array, items: {$ref: "#/components/schemas/Erasure"}}
                  names: {type: array, items: {$ref: "#/components/schemas/NameErasure"}}
  /v1/executions/{id}:
    get:
      operationId: getExecution
      tags: [log]
      summary: One run
      parameters: [*runId]
      responses:
        <<: *read
        "200":
          description: The run.
          content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}
    delete:
      operationId: eraseExecution
      tags: [log]
      summary: Erase the whole tree that the run is in
      description: Without `tree`, a run that is not a root, or is pinned, gets 409. For 30 days the ids answer 410. For a day, commits of them are accepted and dropped.
      parameters: [*runId]
      responses:
        <<: *edit
        "200":
          description: A dry run's answer; or it was erased, and runs that it caused are still kept.
          content: {application/json: {schema: {$ref: "#/components/schemas/Erasure"}}}
        "204": {description: Erased.}
  /v1/executions/{id}/event:
    get:
      operationId: getRunEvent
      tags: [log]
      summary: The event that fired a run
      parameters: [*runId]
      responses:
        <<: *read
        "200":
          description: What the runtime logged of it.
          content:
            application/json:
              schema:
                type: object
                required: [cause, event, notice]
                properties:
                  cause: {oneOf: [{$ref: "#/components/schemas/Cause"}, {type: "null"}]}
                  event: {type: [object, "null"], description: "The run's `event`, if it is well formed."}
                  notice: {type: [string, "null"], description: "Says that the copy is masked, cut or absent. It is null for an exact one."}
  /v1/executions/{id}/pin:
    put:
      operationId: pinExecution
      tags: [log]
      summary: Keep the whole tree that the run is in
      description: It replaces an earlier pin. The answer is 409 if pinned trees would pass a tenth of the cap.
      parameters: [*runId]
      responses:
        <<: *edit
        "200":
          description: The pin.
          content: {application/json: {schema: {$ref: "#/components/schemas/Mark"}}}
    delete:
      operationId: unpinExecution
      tags: [log]
      summary: Let the tree be pruned again
      parameters: [*runId]
      responses: {<<: *edit, "204": {description: It is not pinned.}}
  /v1/executions/{id}/tree:
    get:
      operationId: getTree
      tags: [log]
      summary: A run's nodes and those of its descendants, depth first
      parameters: [*runId]
      responses:
        <<: *read
        "200":
          description: A page of rows. `executions` holds the root and the runs that these rows belong or lead to.
          content: {application/json: {schema: {$ref: "#/components/schemas/TreePage"}}}
    post:
      operationId: readTree
      tags: [log]
      summary: The same page, for more folded or unfolded runs than a URL can name
      parameters: [*runId]
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, additionalProperties: false, properties: {fold: {type: array, items: {type: string}}, unfold: {type: array, items: {type: string}}}}}}
      responses:
        <<: *edit
        "200":
          description: A page of rows. Nothing is changed.
          content: {application/json: {schema: {$ref: "#/components/schemas/TreePage"}}}
  /v1/executions/{id}/why:
    get:
      operationId: getWhy
      tags: [log]
      summary: The path to the failed node, or to the one now running
      parameters: [*runId]
      responses:
        <<: *read
        "200":
          description: The path, root first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Why"}}}
  /v1/executions/{id}/time:
    get:
      operationId: getRunTime
      tags: [log]
      summary: Where the run's time went, against what is usual
      parameters: [*runId]
      responses:
        <<: *read
        "200":
          description: A tree of over 250,000 nodes is refused.
          content: {application/json: {schema: {$ref: "#/components/schemas/RunTime"}}}
  /v1/executions/{id}/diff:
    get:
      operationId: getRunDiff
      tags: [log]
      summary: How the run differs from another
      parameters: [*runId]
      responses:
        <<: *read
        "200":
          description: What is the same is left out. A tree of over 250,000 nodes is refused.
          content: {application/json: {schema: {$ref: "#/components/schemas/RunDiff"}}}
  /v1/executions/{id}/export:
    get:
      operationId: exportExecution
      tags: [log]
      summary: The whole tree, at any size
      parameters: [*runId]
      responses:
        <<: *edit
        "200":
          description: The tree, or OTLP/JSON traces. With otlp-lines, JSON Lines of one OTLP request each.
          content: {application/json: {schema: {anyOf: [{$ref: "#/components/schemas/Tree"}, {type: object, required: [resourceSpans]}]}}, application/jsonl: {}}
  /v1/executions/{id}/nodes/{seq}:
    get:
      operationId: getNode
      tags: [log]
      summary: One node, as it was committed
      parameters:
        - *runId
        - {name: seq, in: path, required: true, schema: {type: integer, minimum: 1}}
      responses:
        <<: *read
        "200":
          description: The node.
          content: {application/json: {schema: {$ref: "#/components/schemas/Node"}}}
  /v1/stats:
    get:
      operationId: getStats
      tags: [log]
      summary: Counts over the runs that are kept, and what is kept against each limit
      responses: {<<: *read, "200": {$ref: "#/components/responses/Stats"}}
  /v1/stats/workflows:
    get:
      operationId: getWorkflowStats
      tags: [log]
      summary: Figures for each workflow, most failures first, pruned runs included
      responses:
        <<: *read
        "200":
          description: The figures.
          content: {application/json: {schema: {$ref: "#/components/schemas/Completeness", required: [items, covers], properties: {items: {type: array, items: {$ref: "#/components/schemas/WorkflowFigures"}}, covers: {$ref: "#/components/schemas/Covers"}}}}}
  /v1/stats/triggers:
    get:
      operationId: getTriggerStats
      tags: [log]
      summary: When each trigger last fired, even if that run is pruned, and when its next run is due
      responses:
        <<: *read
        "200":
          description: The latest run of each.
          content: {application/json: {schema: {type: object, required: [items, due, covers], properties: {items: {type: array, items: {$ref: "#/components/schemas/Firing"}}, due: {type: array, items: {$ref: "#/components/schemas/NextRun"}}, behind: {$ref: "#/components/schemas/Behind"}, covers: {$ref: "#/components/schemas/Covers"}}}}}
  /v1/stats/steps:
    get:
      operationId: getStepStats
      tags: [log]
      summary: How long each kind of step takes in a workflow, and which has got slower, pruned runs included
      responses:
        <<: *read
        "200":
          description: The steps of runs that have ended, in the whole hours or days that the period touches. Those that got slower come first.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Completeness"
                required: [items, resolutionMs]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Step"}}
                  resolutionMs: {enum: [3600000, 86400000], description: "A day if the period touches old counts, which are by the UTC day. Calls that far outside the period may be included."}
                  pointMs: {type: integer, description: The time that one point covers.}
                  otherRuns: {type: integer, description: "With `owner`: the runs that are not the owner's, whose steps are counted with the owner's."}
  /v1/stats/activity:
    get:
      operationId: getActivity
      tags: [log]
      summary: Runs that have ended, by the hour or local day of their start, pruned ones included
      responses:
        <<: *read
        "200":
          description: The hours or days that have runs. The first and last count only those within the period.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Completeness"
                required: [items, step, timezone]
                properties:
                  items: {type: array, items: {type: object, required: [at, done, failed, cancelled, kept], additionalProperties: {type: integer}, description: "`at` is epoch milliseconds. `failed` leaves out `cancelled`. `kept` is how many of these runs are still kept."}}
  /v1/errors:
    get:
      operationId: getErrors
      tags: [log]
      summary: Groups of failures, the most frequent first, pruned ones included
      responses:
        <<: *read
        "200":
          description: The groups that failed in the period.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Completeness"
                required: [items, totalCount]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/ErrorGroup"}}
                  setAside: {type: integer, description: "Kept runs that could not be summarised, and so are in no group."}
  /v1/errors/{id}/resolution:
    put:
      operationId: resolveError
      tags: [log]
      summary: Say that an error group is mended. Only a failure that happens afterwards brings it back
      parameters:
        - &groupId {name: id, in: path, required: true, schema: {type: string}}
      responses:
        <<: *edit
        "200": {description: Who and why., content: {application/json: {schema: {$ref: "#/components/schemas/Mark"}}}}
    delete:
      operationId: reopenError
      tags: [log]
      summary: Take that back
      parameters: [*groupId]
      responses: {<<: *edit, "204": {description: It is not resolved.}}
  /v1/errors/{id}/mute:
    put:
      operationId: muteError
      tags: [log]
      summary: Keep an error group off the list of problems for a time
      parameters: [*groupId]
      responses:
        <<: *edit
        "200": {description: "Who, why and until when.", content: {application/json: {schema: {$ref: "#/components/schemas/Mark", required: [until]}}}}
    delete:
      operationId: unmuteError
      tags: [log]
      summary: End that now
      parameters: [*groupId]
      responses: {<<: *edit, "204": {description: It is not muted.}}
  /v1/problems:
    get:
      operationId: getProblems
      tags: [operations]
      summary: What needs attention. All is well when runs have been logged and nothing is listed, snoozed or behind
      responses:
        <<: *read
        "200":
          description: The worst first.
          content:
            application/json:
              schema:
                type: object
                required: [items, totalCount, snoozedCount]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Problem"}}
                  totalCount: {type: integer}
                  snoozedCount: {type: integer, description: "The problems that stand and are snoozed. With an owner, only theirs."}
                  noRunsYet: {const: true, description: "No run that the token may see has been logged, so an empty list says little."}
                  behind: {$ref: "#/components/schemas/Behind"}
  /v1/problems/{id}/snooze:
    put:
      operationId: snoozeProblem
      tags: [operations]
      summary: Keep a problem off the list and out of the gauge for a time, even if it clears and returns
      description: It replaces an earlier snooze. An id that no problem has now is a 404.
      parameters:
        - &problemId {name: id, in: path, required: true, schema: {type: string}}
      responses:
        <<: *edit
        "200": {description: "Who, why and until when.", content: {application/json: {schema: {$ref: "#/components/schemas/Mark", required: [until]}}}}
    delete:
      operationId: unsnoozeProblem
      tags: [operations]
      summary: End that now
      parameters: [*problemId]
      responses: {<<: *edit, "204": {description: It is not snoozed.}}

  /v1/times:
    get:
      operationId: getTimes
      tags: [operations]
      summary: The instants that typed times stand for
      description: Use it to fix a period such as the last hour for several requests. A period that ends before it starts is a 400.
      responses:
        <<: *read
        "200":
          description: Each time in epoch milliseconds, or null if it was not given.
          content: {application/json: {schema: {type: object, required: [since, until, at], properties: {since: &instant {type: [integer, "null"]}, until: *instant, at: *instant}}}}
  /v1/me:
    get:
      operationId: getMe
      tags: [operations]
      summary: Who the token says the caller is, and the methods it grants
      responses:
        <<: *read
        "200":
          description: The caller.
          content:
            application/json:
              schema:
                type: object
                required: [subject, methods, accessControl]
                properties:
                  scope: &scope
                    type: object
                    description: What the token reaches with any of its methods. Null means all.
                    required: [workflows, owners]
                    properties: {workflows: {type: [array, "null"], items: {type: string}}, owners: {type: [array, "null"], items: {type: string}}}
                  narrowerScopes: {type: object, additionalProperties: *scope, description: "By method, where a provider's groups give it less than `scope`."}
  /metrics:
    get:
      operationId: getMetrics
      tags: [operations]
      summary: Prometheus metrics, summed over workers
      responses:
        <<: *edit
        "200":
          description: The text format.
          content: {text/plain: {}}
  /:
    get:
      operationId: getConsole
      tags: [operations]
      summary: The web console
      responses:
        <<: *read
        "200":
          description: Its page.
          content: {text/html: {}}
  /console/{name}:
    get:
      operationId: getConsoleFile
      tags: [operations]
      summary: One of the console's files
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      responses: &consoleFile
        <<: *read
        "200":
          description: The file.
          content: {text/css: {}, text/html: {}, text/javascript: {}, image/svg+xml: {}}
  /console/{name}/{file}:
    get:
      operationId: getNestedConsoleFile
      tags: [operations]
      summary: A file in one of the console's folders
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
        - {name: file, in: path, required: true, schema: {type: string}}
      responses: *consoleFile
  /healthz:
    get:
      operationId: getHealth
      tags: [operations]
      summary: Whether the process answers
      responses:
        <<: *edit
        "200": {description: It does. Its `status` is `starting` during a long migration and then `ok`., content: {application/json: {schema: {type: object}}}}
  /readyz:
    get:
      operationId: getReadiness
      tags: [operations]
      summary: Whether the database and the cache answer
      responses:
        <<: *edit
        "200": {$ref: "#/components/responses/Readiness"}
        "503": {$ref: "#/components/responses/Readiness"}
  /openapi.json:
    get:
      operationId: getOpenApi
      tags: [operations]
      summary: This document
      responses:
        <<: *read
        "200": {description: OpenAPI 3.1., content: {application/json: {schema: {type: object}}}}

  /services/dag/listAvailableWorkflows:
    post:
      operationId: listAvailableWorkflows
      tags: [methods]
      responses: {<<: *method, "200": {$ref: "#/components/responses/Workflows"}}
  /services/dag/listWorkflows:
    post:
      operationId: listWorkflows
      tags: [methods]
      requestBody: *listBody
      responses:
        <<: *method
        "200":
          description: A page of workflows.
          content: {application/json: {schema: {$ref: "#/components/schemas/Counted", properties: {items: {$ref: "#/components/schemas/Workflows"}}}}}
  /services/dag/listTriggers:
    post:
      operationId: listTriggers
      tags: [methods]
      requestBody: *listBody
      responses:
        <<: *method
        "200":
          description: A page of triggers, oldest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Counted", properties: {items: {$ref: "#/components/schemas/Triggers"}}}}}
  /services/dag/listExecutions:
    post:
      operationId: listExecutions
      tags: [methods]
      requestBody: *listBody
      responses:
        <<: *method
        "200":
          description: A page of runs, latest start first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Counted", properties: {items: {$ref: "#/components/schemas/Runs"}}}}}
  /services/dag/activeTriggers:
    post:
      operationId: activeTriggers
      tags: [methods]
      responses:
        <<: *method
        "200":
          description: The enabled triggers.
          content: {application/json: {schema: {type: object, required: [items], properties: {items: {$ref: "#/components/schemas/Triggers"}}}}}
  /services/dag/createTrigger:
    post:
      operationId: createTrigger
      tags: [methods]
      parameters: [*once]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - {type: object, required: [input], properties: {input: {$ref: "#/components/schemas/NewTrigger"}, reason: {type: string}}}
                - {$ref: "#/components/schemas/NewTrigger"}
      responses:
        <<: *method
        "200":
          description: The new trigger's id.
          content: {application/json: {schema: {type: object, required: [id], properties: {id: {type: string}, warnings: {$ref: "#/components/schemas/Warnings"}}}}}
  /services/dag/updateTrigger:
    post:
      operationId: updateTrigger
      tags: [methods]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [id, updates]
              properties:
                id: {type: string}
                updates: {$ref: "#/components/schemas/TriggerSettings"}
                reason: {type: string}
      responses:
        <<: *method
        "200":
          description: The trigger, or null if the id is unknown.
          content: {application/json: {schema: {anyOf: [{$ref: "#/components/schemas/Trigger"}, {type: "null"}]}}}
  /services/dag/deleteTrigger:
    post:
      operationId: deleteTrigger
      tags: [methods]
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [id], properties: {id: {type: string}, reason: {type: string}}}}}
      responses:
        <<: *method
        "200": {description: False if the id is unknown., content: {application/json: {schema: {type: boolean}}}}
  /services/dag/commitLog:
    post:
      operationId: commitLog
      tags: [methods]
      requestBody: *keys
      responses: {<<: *method, "200": {$ref: "#/components/responses/Verdict"}}
  /services/dag/executionTree:
    post:
      operationId: executionTree
      tags: [methods]
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [id], properties: {id: {type: string}}}}}
      responses:
        <<: *method
        "200":
          description: The whole tree. Past 250,000 rows or 256 MiB it is cut, and `truncated` is true.
          content: {application/json: {schema: {$ref: "#/components/schemas/Tree", properties: {truncated: {const: true}}}}}
  /services/dag/stats:
    post:
      operationId: stats
      tags: [methods]
      responses: {<<: *method, "200": {$ref: "#/components/responses/Stats"}}
  /services/dag/describeSelection:
    post:
      operationId: describeSelection
      tags: [methods]
      requestBody: &selection
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [objectType]
              properties:
                objectType: {enum: [dag.workflow, dag.execution, dag.trigger]}
                filter: {$ref: "#/components/schemas/Filter"}
      responses:
        <<: *method
        "200":
          description: The fields and operators that a filter may use.
          content:
            application/json:
              schema:
                type: object
                required: [objectType, title, fields, revision]
                properties:
                  fields: {type: array, items: {type: object, required: [id, label, valueType, operators]}}
                  revision: {const: dag-v2}
  /services/dag/inspectSelection:
    post:
      operationId: inspectSelection
      tags: [methods]
      requestBody: *selection
      responses:
        <<: *method
        "200":
          description: How many objects match.
          content: {application/json: {schema: {type: object, required: [totalCount], properties: {totalCount: {type: integer}}}}}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, bearerFormat: JWT}
  responses:
    Problem:
      description: An RFC 9457 problem. A 503 carries Retry-After, and trying again is safe.
      content:
        application/problem+json:
          schema:
            type: object
            required: [type, title, status, detail, code]
            properties:
              type: {type: string}
              title: {type: string}
              status: {type: integer}
              detail: {type: string}
              code: {type: string}
              field: {type: string, description: The input at fault.}
              revision: {type: integer, description: "With the code HISTORY_DAMAGED, the event at fault."}
              erasure: {$ref: "#/components/schemas/Mark", description: "With a 410, who erased the run."}
              tree: {$ref: "#/components/schemas/Erasure", description: "With a 409 to an erasure, what it would take."}
              candidates: {type: array, items: {type: string}, description: "With a 404 for a run, up to three ids that start with the one asked for."}
              current: {description: "With a 412, the trigger as it is now."}
    MethodError:
      description: An error. A 503 carries Retry-After, and trying again is safe.
      content:
        application/json:
          schema: {type: object, required: [error, code], properties: {error: {type: string}, code: {type: string}}}
    Workflows:
      description: The catalogue.
      content: {application/json: {schema: {type: object, required: [items], properties: {items: {$ref: "#/components/schemas/Workflows"}}}}}
    Trigger:
      description: The trigger.
      content: {application/json: {schema: {$ref: "#/components/schemas/Trigger"}}}
    Verdict:
      description: Each key once. The committed ones are durable.
      content:
        application/json:
          schema:
            type: object
            required: [committed, failed, reasons]
            properties:
              committed: {type: array, items: {type: string}}
              failed: {type: array, items: {type: string}}
              reasons:
                type: object
                additionalProperties:
                  type: object
                  required: [code, message]
                  properties:
                    code: {enum: [invalid_key, missing, invalid_entry, too_large]}
                    message: {type: string}
    Stats:
      description: Counts by status, by UTC day for the last 30, and by workflow.
      content:
        application/json:
          schema:
            type: object
            required: [executions, daily, byWorkflow]
            properties:
              executions: {type: object, required: [total, running, done, failed], additionalProperties: {type: integer}}
              daily: {type: array, items: {type: object, required: [date, total, done, failed]}}
              byWorkflow: {type: object, additionalProperties: {type: integer}}
              retention: {$ref: "#/components/schemas/Retention", description: Not in the original's method.}
    Readiness:
      description: The state of each dependency. The bus does not count towards `ready`.
      content:
        application/json:
          schema:
            type: object
            required: [ready, checks]
            properties:
              ready: {type: boolean}
              checks: {type: object, additionalProperties: {enum: [up, down, "off"]}}

  schemas:
    Workflows:
      type: array
      items:
        type: object
        required: [id, name, script]
        additionalProperties: false
        properties:
          id: {type: string}
          name: {type: string}
          script: {type: string}
          brief: {type: string}
          description: {type: string}
          parameters: {type: object, description: A JSON Schema.}
          sourceUrl: {type: string}
    TriggerSettings:
      type: object
      description: Read-only fields are ignored, so a fetched trigger can be sent back. Others are refused.
      properties:
        name: {type: string, minLength: 1, maxLength: 1000}
        topic: {type: string, minLength: 1, maxLength: 255, examples: [file.uploaded.>]}
        script: {type: string, minLength: 1, maxLength: 1000}
        params: {type: [object, "null"], description: Replaced whole; null removes it. At most 64 KiB with no key repeated. The history keeps it for ever so a new literal secret in it is refused.}
        enabled: {type: boolean}
        owner: {type: [string, "null"], minLength: 1, maxLength: 100, description: The team whose file manages it; null removes it.}
        expect: {anyOf: [{$ref: "#/components/schemas/Expect"}, {type: "null"}], description: Replaced whole; null removes it.}
    Expect:
      type: object
      additionalProperties: false
      properties:
        every: {type: [string, "null"], examples: [1d], description: A run should start at least this often.}
        schedule: {type: [string, "null"], examples: ["0 2 * * 1-5"], description: "A run should start at these times, in five cron fields. It excludes `every`."}
        timezone: {type: [string, "null"], examples: [Europe/Berlin], description: The schedule's time zone; UTC by default.}
        grace: {type: [string, "null"], examples: [10m], description: "How late a run may start: by default a minute, or a tenth of `every` if that is less."}
        within: {type: [string, "null"], examples: [15m], description: A run should end within this time.}
    NewTrigger: {$ref: "#/components/schemas/TriggerSettings", required: [name, topic, script]}
    Trigger:
      type: object
      required: [id, name, topic, script, enabled, createdAt, updatedAt, revision]
      additionalProperties: false
      properties:
        id: {type: string}
        name: {type: string}
        topic: {type: string}
        script: {type: string}
        params: {type: object}
        paramsHidden: {const: true, description: "The token does not reach this trigger, so whether it has params is not shown. An edit that holds this field is refused."}
        enabled: {type: boolean}
        owner: {type: string, description: Only in the REST API.}
        expect: {$ref: "#/components/schemas/Expect", description: Only in the REST API.}
        createdAt: {$ref: "#/components/schemas/Instant"}
        updatedAt: {$ref: "#/components/schemas/Instant"}
        revision: {type: integer, description: The revision of its last change.}
        warnings: {$ref: "#/components/schemas/Warnings"}
    Triggers: {type: array, items: {$ref: "#/components/schemas/Trigger"}}
    TriggerOrNull: {anyOf: [{$ref: "#/components/schemas/Trigger"}, {type: "null"}]}
    Warnings:
      type: array
      items:
        type: object
        required: [code, message]
        properties:
          code: {enum: [workflow_missing, matches_announcements, params_invalid, params_unchecked, duplicate, unknown_parameter, repeated_parameter]}
          message: {type: string}
          triggerId: {type: string, description: "In a plan, the trigger that it concerns."}
          name: {type: string, description: "In a plan, that trigger's name."}
    Instant: {type: string, pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$'}
    Hash: {type: string, pattern: "^[0-9a-f]{64}$"}
    Event:
      type: object
      required: [revision, type, triggerId, at, actor, reason, before, after, previousHash, hash]
      properties:
        revision: {type: integer}
        type: {enum: [created, updated, deleted]}
        triggerId: {type: string}
        at: {$ref: "#/components/schemas/Instant"}
        actor: {type: string}
        reason: {type: [string, "null"]}
        reasonHidden: {const: true, description: "A reason was given, and the token does not reach the trigger."}
        before: {$ref: "#/components/schemas/TriggerOrNull"}
        after: {$ref: "#/components/schemas/TriggerOrNull"}
        previousHash: {$ref: "#/components/schemas/Hash"}
        hash: {$ref: "#/components/schemas/Hash"}
        name: {type: string}
        owner: {type: string}
        changes: {$ref: "#/components/schemas/FieldChanges"}
    Action:
      type: object
      description: A text that was erased later reads <erased>.
      required: [id, at, actor, kind, reason, runs, plannedRuns, names, until, workflows, executionId, errorGroup, problemId, problemKind, triggerId, endedAt, partial]
      properties:
        id: {type: string}
        at: {$ref: "#/components/schemas/Instant"}
        actor: {type: string}
        kind: {enum: [erase, pin, unpin, resolve, unresolve, mute, unmute, snooze, unsnooze]}
        reason: {type: [string, "null"]}
        runs: {type: [integer, "null"], description: "The runs that were erased, the runs in the pinned tree, or the error group's failures until then."}
        plannedRuns: {type: [integer, "null"], description: "How many runs an erasure set out to take, if its caller said so."}
        names: {type: [integer, "null"], description: How many names an erasure took.}
        until: {type: [string, "null"], description: The end of a mute or a snooze.}
        workflows: {type: array, items: {type: string}}
        executionId: {type: [string, "null"], description: The run that was pinned or unpinned.}
        errorGroup: {type: [string, "null"]}
        problemId: {type: [string, "null"]}
        problemKind: {type: [string, "null"]}
        triggerId: {type: [string, "null"]}
        endedAt: {$ref: "#/components/schemas/Instant", description: When the last request of an erasure came.}
        partial: {type: boolean, description: "It also concerned workflows outside the token's scope. Only the token's own runs are counted, and the reason is withheld."}
    FieldChanges:
      type: array
      description: 'Params that the token may not see are the text "(hidden)".'
      items:
        type: object
        required: [field, before, after]
        properties:
          members:
            type: array
            description: "Where both sides are objects, the innermost members that differ. Each side is JSON text, or null where the member is absent."
            items: {type: object, required: [path, before, after], properties: {path: {type: string}, before: {type: [string, "null"]}, after: {type: [string, "null"]}}}
          unchangedKeys: {type: integer, description: How many keys of the two objects hold the same value. Absent if none does.}
    Changes:
      type: array
      items:
        type: object
        required: [type, triggerId, name, changes]
        properties:
          type: {enum: [created, updated, deleted]}
          owner: {type: string}
          changes: {$ref: "#/components/schemas/FieldChanges"}
    Point:
      type: object
      required: [revision]
      properties: {revision: {type: integer}, at: {$ref: "#/components/schemas/Instant"}}
    Plan:
      type: object
      required: [items, revision, dryRun]
      properties:
        items: {$ref: "#/components/schemas/Changes"}
        revision: {type: integer, description: "The stream's, after the changes unless this is a dry run."}
        etag: {type: string, description: "That revision with the start of its hash, for If-Match."}
        dryRun: {type: boolean}
        scripts: {type: array, items: {type: string}, description: "Of the triggers that were listed or changed, before and after. A runtime that can run none of them is not concerned."}
        enabledScripts: {type: array, items: {type: string}, description: "Of the listed triggers that are then enabled. Each needs a runtime."}
        warnings: {$ref: "#/components/schemas/Warnings", description: "Of each trigger that was listed or restored, changed or not."}
        to: {$ref: "#/components/schemas/Point"}
    Match:
      $ref: "#/components/schemas/Point"
      required: [topic, fires, misses]
      properties:
        fires: {$ref: "#/components/schemas/Triggers"}
        misses:
          type: array
          items:
            type: object
            required: [trigger, reasons]
            properties:
              trigger: {$ref: "#/components/schemas/Trigger"}
              reasons:
                type: array
                items:
                  type: object
                  required: [code, message]
                  properties: {code: {enum: [disabled, deleted, workflow_missing, letter_case, one_segment_off, reserved_topic]}}
    Verification:
      type: object
      required: [verified, revision, head, triggers, keptHeadRevision, fault]
      properties:
        verified: {type: boolean}
        revision: {type: integer, description: The last good one.}
        head: {$ref: "#/components/schemas/Hash"}
        triggers: {type: integer}
        keptHeadRevision: {type: [integer, "null"]}
        setAside: {type: integer, description: How many rows a repair moved out of the stream.}
        fault: {type: [object, "null"], required: [revision, message]}
    RuntimeReport:
      type: object
      description: Unknown members are ignored. Of each list or map, 50 items of 256 characters are kept. Counts are totals since the runtime started. Times are epoch milliseconds, and are listed by the service's clock.
      required: [revision]
      properties:
        revision: {type: [integer, "null"], minimum: 0, description: "The one that it is subscribed to, or null before its first."}
        hash: {type: [string, "null"], maxLength: 64, description: The hash that came with that revision.}
        bus: {enum: [up, down, "off", null]}
        refreshSeconds: {type: [number, "null"], minimum: 0, description: How often it reports.}
        queue: {type: [string, "null"], description: "The name under which it shares events with other runtimes, cut to 256 characters."}
        scripts: {type: [array, "null"], items: {type: string}, description: "The scripts that it can run; any, if absent. A list of more than 32 KiB is left out whole."}
        denied: {type: [array, "null"], items: {type: string}, description: Topics that the bus does not let it subscribe to.}
        leftOut: {type: [array, "null"], items: {type: string}, description: "Ids of the triggers for which the bus's max_subscriptions leaves no room."}
        failedFirings:
          type: [object, "null"]
          description: By trigger id, the firings whose callback raised an error that no run shows.
          additionalProperties:
            type: object
            required: [count, error, lastAt]
            properties:
              count: {type: integer, minimum: 0}
              error: {type: string, description: "The last error's type. Never send its text, which may quote a payload."}
              lastAt: {type: integer, minimum: 0}
        heldBack: {type: [object, "null"], additionalProperties: {type: integer, minimum: 0}, description: "By trigger id, the events not fired because their chain was too long."}
        droppedEvents: {type: [integer, "null"], minimum: 0}
        droppedEntries: {type: [integer, "null"], minimum: 0}
        disconnections: {type: [integer, "null"], minimum: 0, description: "How often it has lost the bus, and with it any events that were on their way."}
        lastDisconnectedAt: {type: [integer, "null"], minimum: 0}
        lastHeldBackAt: {type: [integer, "null"], minimum: 0}
        lastDroppedEventAt: {type: [integer, "null"], minimum: 0}
        lastDroppedEntryAt: {type: [integer, "null"], minimum: 0}
        stream: {type: [string, "null"], description: The JetStream stream that it was told to take events from.}
        streamError: {type: [string, "null"], description: Why it cannot use that stream.}
        notDurable: {type: [array, "null"], items: {type: string}, description: Ids of the triggers that it fires from core NATS although it has a stream.}
        backlog: {type: [object, "null"], additionalProperties: {type: integer, minimum: 0}, description: "By trigger id, the events that wait in the stream now."}
        givenUp:
          type: [object, "null"]
          description: By trigger id, the events that it stopped trying to fire.
          additionalProperties:
            type: object
            required: [count, lastAt, sequence]
            properties:
              count: {type: integer, minimum: 0}
              lastAt: {type: integer, minimum: 0}
              sequence: {type: integer, minimum: 0, description: The last one's sequence in the stream.}
        listeningSince: {type: [integer, "null"], minimum: 0, description: When the bus confirmed its subscriptions on the present connection. Send the same number until that connection is lost.}
        listenedUntil: {type: [integer, "null"], minimum: 0, description: "When the connection that it had at its last accepted report was last known to work, if that has been lost."}
        sentAt: {type: [integer, "null"], minimum: 0, writeOnly: true, description: "The runtime's clock as it sends this, by which the service corrects the other times."}
    Runtime:
      $ref: "#/components/schemas/RuntimeReport"
      required: [name, state, lastHeardAt, reasons]
      properties:
        name: {type: string}
        state: {enum: [current, behind, unheard]}
        lastHeardAt: {type: integer, description: "Epoch milliseconds, by the service's clock."}
        delivery: {type: string, description: "Which stream it uses and which triggers are not durable, in words. Absent without a stream."}
        clockOffsetMs: {type: integer, description: "Its clock minus the service's, if its last report had `sentAt`."}
        reasons:
          type: array
          description: Why it is not current.
          items: {type: object, required: [code, message], properties: {code: {enum: [unheard, not_loaded, diverged, old_revision, bus_down, denied, left_out, mixed_queue, stream_error]}, message: {type: string}}}
        losses:
          type: array
          description: What it did not fire or log, in words. Absent if there is nothing.
          items: {type: object, required: [message], properties: {message: {type: string}, lastAt: {type: integer}}}
        truncated: {const: true, description: A list or map was cut.}
    State: {enum: [running, done, failed]}
    Run:
      type: object
      description: The runtime's entry, unknown fields included. Times are epoch milliseconds.
      required: [id, workflow, status, startedAt]
      properties:
        id: {type: string}
        workflow: {type: string}
        status: {$ref: "#/components/schemas/State"}
        startedAt: {type: number}
        endedAt: {type: [number, "null"]}
        params: {}
        error: {}
        parentExecutionId: {type: [string, "null"]}
        parentNode: {type: [string, "null"]}
        trigger: {type: [object, "null"], required: [id, revision], properties: {id: {type: string}, revision: {type: integer}}}
        nodeCount: {type: [integer, "null"]}
        labels: {description: "Up to 16 names of up to 64 characters, each with text of up to 256, a number or a boolean. A value of another type is stored and ignored, as is the whole field if it has another shape or passes a limit."}
        cancelled: {description: "True beside failed: it was stopped from outside. Any other value is stored and ignored."}
        stack: {description: "Text: the traceback, with its causes. Any other value is stored and ignored."}
        logs: {description: "An array of LogLine. Any other value is stored and ignored."}
        cause: {description: "{topic, id?, stream?, sequence?, executionId?, hops?}: the event that fired it, and the run that published that event. Any other shape is stored and ignored."}
        event: {description: "{headers, data, format?, size?, exact?, text?, storedAt?}: a copy of that event. Any other shape is stored and ignored."}
        failedSeq: {description: "The node whose failure ended the run, or 0 for none. Any other value is stored and ignored."}
    Runs: {type: array, items: {$ref: "#/components/schemas/Run"}}
    Node:
      type: object
      description: The runtime's entry, unknown fields included. Times are epoch milliseconds.
      required: [seq, node, state, startedAt]
      properties:
        seq: {type: integer}
        node: {type: string}
        state: {$ref: "#/components/schemas/State"}
        startedAt: {type: number}
        endedAt: {type: [number, "null"]}
        kind: {type: [string, "null"], examples: [node, sub, span]}
        parentSeq: {description: "The seq of the earlier node of the same run that it ran inside. Any other value is stored and ignored."}
        input: {}
        result: {}
        error: {}
        childExecutionId: {type: [string, "null"]}
        cancelled: {description: "True beside failed: it was stopped from outside. Any other value is stored and ignored."}
        stack: {description: "Text: the traceback, with its causes. Any other value is stored and ignored."}
        logs: {description: "An array of LogLine. Any other value is stored and ignored."}
    Row:
      $ref: "#/components/schemas/Node"
      required: [depth, executionId]
      properties:
        depth: {type: integer}
        executionId: {type: string}
    Tree:
      type: object
      required: [execution, rows, executions]
      properties:
        execution: {$ref: "#/components/schemas/Run"}
        rows: {type: array, items: {$ref: "#/components/schemas/Row"}}
        executions: {$ref: "#/components/schemas/Runs"}
    TreePage:
      $ref: "#/components/schemas/Tree"
      required: [offset, totalRows, nextCursor, derived]
      properties:
        offset: {type: integer, description: The number of the first row.}
        anchor:
          type: object
          required: [offset, ancestors]
          properties:
            offset: {type: integer, description: "The number of `row`, or of the next row if it is hidden."}
            ancestors: {type: array, description: "The rows that lead to it, root first.", items: {type: object, required: [executionId, seq]}}
        totalRows: {type: integer, description: Among the rows asked for.}
        nextCursor: {type: [string, "null"]}
        derived: {$ref: "#/components/schemas/TreeFacts"}
        execution: {properties: {derived: {$ref: "#/components/schemas/RunFacts"}}}
        rows: {items: {required: [derived], properties: {derived: {$ref: "#/components/schemas/RowFacts"}}}}
    RowFacts:
      type: object
      description: Computed when read. A fact that does not apply is absent.
      additionalProperties: false
      properties:
        shownState: {enum: [unclosed, silent, cancelled], description: The state to show in place of the stored one.}
        marks:
          type: array
          description: The facts that a person should see beside the row, in words and in order. An `aside` explains the row and is no sign of trouble.
          items: {type: object, required: [code, message], properties: {code: {type: string}, message: {type: string}, aside: {const: true}}}
        rowsBelow: {type: integer, description: The rows of the child run that is expanded here.}
        level: {type: integer, description: "How many rows are above it, enclosing nodes included. Absent when that is its depth."}
        rowsInside: {type: integer, description: "The nodes that ran inside it, at any level, with the rows of their child runs."}
        handedOff:
          type: object
          description: The node closed without waiting for its child run, so this is the state of the work. All is null until the child starts.
          required: [status, startedAt, endedAt, derived]
          properties:
            status: {enum: [running, done, failed, null]}
            startedAt: {type: [number, "null"]}
            endedAt: {type: [number, "null"]}
            derived: {$ref: "#/components/schemas/RunFacts"}
        failedBelow: {const: true, description: Something failed in the child run that is expanded under it.}
        holesBelow: {const: true, description: The child run that is expanded under it has a hole.}
        handled: {const: true, description: "It failed, and either another try followed or that is not what ended the run above it."}
        cancelled: {const: true, description: It was stopped from outside.}
        earlierAttempt: {const: true, description: It is left from an earlier use of the same run id.}
        childExecutionId: {type: string, description: "A child that names this node, which does not name it yet."}
        gap: {type: integer, description: How many nodes are missing just before this one.}
        lostTail: {type: integer, description: How many are missing after this one.}
        unclosed: {const: true, description: Its run ended and it did not.}
        clockSkew: {const: true, description: It ends before it starts.}
        childMissing: {const: true, description: "Its child has not started, or never arrived."}
        recordLost: {const: true, description: Its child's nodes are here and the child's own record is not.}
        cycle: {const: true, description: It calls a run that it is part of.}
        repeated: {const: true, description: Its child is expanded earlier in the tree.}
        silent: {const: true, description: It is open in a silent run.}
        lastHeardAt: {type: integer}
    Mark:
      type: object
      description: Who pinned or erased a tree, when, and why.
      required: [by, at, reason]
      properties:
        by: {type: string}
        at: {type: integer, description: Epoch milliseconds.}
        reason: {type: [string, "null"]}
    RunFacts:
      type: object
      description: Computed when read. A fact that does not apply is absent.
      properties:
        shownState: {enum: [silent, cancelled, waiting], description: "The state to show in place of `status`. Only work that was handed off can be waiting."}
        silent: {const: true}
        lastHeardAt: {type: integer}
        handled: {const: true, description: "It failed, and either another try followed or that is not what ended the run above it."}
        cancelled: {const: true, description: It was stopped from outside.}
        earlierAttempt: {const: true, description: It is left from an earlier use of the same run id.}
        outOfScope: &outOfScope {const: true, description: "The run is outside the token's workflows. Only its id, parent, workflow, state and times are given."}
        errorGroup: {type: string, description: "On a run that failed and was not cancelled, unless the group is outside the token's workflows."}
        pin: {$ref: "#/components/schemas/Mark", description: "On one run, if its tree is pinned."}
        earlierAttempts: {$ref: "#/components/schemas/Runs", description: "On one run: how the last ten earlier uses of its id ended, the latest first, without payloads."}
        setAside: {const: true, description: "It could not be summarised, so it has no error group and is found only by id and workflow."}
        behind: {$ref: "#/components/schemas/Behind"}
        matchedNode: {type: object, required: [seq, node], description: "With in=nodes, the first node that held a word which the run itself lacks."}
        preview: {type: object, additionalProperties: {type: string}, description: "In a list with payloads=false, up to three labels or params that tell the run from the others."}
        openNode: {type: object, required: [seq, node]}
        lostTail: {type: integer}
        childrenPruned: {type: integer, description: "In a tree: how many of its finished child runs were pruned while it went on."}
        clockSkew: {const: true}
        ancestors: {$ref: "#/components/schemas/Ancestors"}
        cause: {$ref: "#/components/schemas/Cause"}
        event: {type: object, required: [notice], description: "On one run whose `event` is well formed. `notice` is null if the copy is exact."}
        chain: {$ref: "#/components/schemas/Chain", description: "On one run that succeeded, if its events fired others."}
        inheritedCause: {type: object, description: "Of a child run with no cause of its own: its root's `cause`."}
        causedRuns: {type: integer, description: "How many kept runs name this one, or one below it, as their cause."}
        triggerEdit: {$ref: "#/components/schemas/Event"}
        triggerEditError: {type: string, description: Why that edit cannot be read.}
    TreeFacts:
      type: object
      required: [verdict, holes, holeCounts, rows, runs, failedNodes, firstAt, lastAt, lastHeardAt]
      properties:
        verdict: {enum: [complete, in_flight, incomplete]}
        failedNodes: {type: integer}
        handledNodes: {type: integer}
        cancelledNodes: {type: integer}
        holes:
          type: array
          description: The first hundred or so; holeCounts counts them all.
          items:
            type: object
            required: [code, executionId, seq, message]
            properties:
              code: {enum: [gap, lost_tail, unclosed, clock_skew, child_missing, record_lost, child_detached, children_pruned, cycle, silent]}
        holeCounts: {type: object, additionalProperties: {type: integer}}
    Ancestors: {type: array, description: The root first., items: {type: object, required: [id, workflow, status, node], properties: {outOfScope: *outOfScope}}}
    LogLine:
      type: object
      description: A line has `at` and `message`, unless it stands for lines that were left out.
      properties:
        at: {type: number, description: Epoch milliseconds.}
        level: {type: string}
        logger: {type: string}
        message: {type: string}
        fields: {description: "An object: what was logged beside the message. Any other value is stored and ignored."}
        omitted: {type: integer, description: How many lines were left out here.}
    Cause:
      type: object
      description: The event that fired a run, where JetStream keeps it, and the run that published it.
      required: [topic]
      properties:
        topic: {type: string}
        id: {type: string}
        stream: {type: string}
        sequence: {type: integer}
        executionId: {type: string}
        hops: {type: integer}
    Chain:
      type: object
      description: What a run's events led to, however many events on.
      required: [runs, failed, running, complete, path, message]
      properties:
        runs: {type: integer, description: How many kept runs were fired.}
        failed: {type: integer, description: How many failures still stand in those runs and their children.}
        running: {type: integer}
        complete: {type: boolean, description: "False if the search stopped at 5,000 runs or 100 steps, or if the latest commits are not summarised yet."}
        message: {type: string}
        path:
          type: array
          description: The runs that lead to the nearest failure, which is last. It is empty if none stands.
          items:
            type: object
            required: [id, workflow, status, topic, error]
            properties:
              topic: {type: [string, "null"], description: "The topic that fired it, or null for a child of the run before. It is also null with outOfScope."}
              outOfScope: *outOfScope
    Why:
      type: object
      required: [execution, outcome, path, error, ancestors, derived]
      properties:
        execution: {$ref: "#/components/schemas/Run"}
        outcome: {enum: [running, done, failed, silent, cancelled]}
        path: {type: array, items: {$ref: "#/components/schemas/Row"}}
        error: {description: "The error nearest the cause, whole."}
        basis: {enum: [stated, matched, inferred, null], description: "How the cause was found: the runtime stated it, its error matches the run's, or it is inferred from the order of the nodes."}
        runError: {description: "The run's own error."}
        chain: {oneOf: [{$ref: "#/components/schemas/Chain"}, {type: "null"}], description: "Null unless the run succeeded and its events fired others."}
        behind: {$ref: "#/components/schemas/Behind"}
        stack: {description: "The traceback nearest the cause, if the runtime sent one."}
        logs: {type: array, items: {$ref: "#/components/schemas/LogLine"}, description: "The last 20 lines of the path's last node or, if it logged none, of the nearest node or run around it."}
        logsFrom: {type: [object, "null"], required: [executionId, seq], description: "Whose lines they are. seq is null for a run's own."}
        ancestors: {$ref: "#/components/schemas/Ancestors"}
        derived: {$ref: "#/components/schemas/TreeFacts"}
    WorkflowFigures:
      type: object
      required: [workflow, total, running, done, failed, cancelled, handled, kept, keptFailed, keptUnhandled, timed, failureRate, medianMs, p95Ms, failingNodes]
      properties:
        cancelled: {type: integer, description: Included in failed.}
        handled: {type: integer, description: "Failures that a run above caught, or that another try followed. Included in failed."}
        kept: {type: integer, description: "How many of these runs are still kept. A reused id counts in total for each attempt, and here once."}
        keptFailed: {type: integer, description: Likewise of failed.}
        keptUnhandled: {type: integer, description: "How many runs the list gives with `unhandled=true`, for the same workflow, period and owner."}
        otherRuns: {type: integer, description: "With `owner`: the failed runs that are not the owner's, which failingNodes also counts."}
        timed: {type: integer, description: "The runs that medianMs and p95Ms are of, to within 2%."}
        failureRate: {type: [number, "null"], description: "Among the runs that have ended. Cancelled runs, and failures that were handled or retried, are left out."}
        medianMs: {type: [number, "null"]}
        p95Ms: {type: [number, "null"]}
        failingNodes: {type: array, items: {type: object, required: [node, failures]}}
    StepFigures:
      type: object
      required: [count, failures, medianMs, p95Ms]
      properties:
        count: {type: integer}
        failures: {type: integer, description: Handled ones too.}
        medianMs: {type: [number, "null"]}
        p95Ms: {type: [number, "null"]}
    Step:
      $ref: "#/components/schemas/StepFigures"
      required: [node, slowerSince]
      properties:
        node: {type: string, description: "Its kind. Those past a workflow's first 100 are counted as (other)."}
        slowerSince: {type: [integer, "null"], description: "About when it became clearly slower: the start of that hour, or of that day where hours are merged. Null also where there is too little to tell."}
        slowdown:
          type: object
          required: [before, after, between]
          properties:
            before: {$ref: "#/components/schemas/StepFigures", description: The same hours of the day or week as in `after`.}
            after: {$ref: "#/components/schemas/StepFigures"}
            between: {type: array, items: {type: integer}, description: The first and last time at which it may have begun.}
            release: {type: string, description: "A release label that was new then. A coincidence, not a cause."}
            triggerEdit: {$ref: "#/components/schemas/Event", description: "Likewise an edit of a trigger of this workflow, for those who may read history."}
        points: {type: array, items: {$ref: "#/components/schemas/StepFigures", required: [at]}}
    Segment:
      type: object
      required: [executionId, seq, ms]
      properties:
        executionId: {type: string}
        seq: {type: [integer, "null"], description: Null for time that the run spent in no node.}
        ms: {type: number, exclusiveMinimum: 0}
    DelayedStep:
      type: object
      required: [workflow, node]
      properties:
        workflow: {type: [string, "null"], description: "Null for the run's own steps, and otherwise the child run's."}
        node: {type: [string, "null"], description: "Its kind. Null for time in no node, or in a child run outside the token's workflows."}
    DelayCause:
      type: object
      required: [kind, ms, steps, example]
      properties:
        kind: {enum: [slower_step, straggler, more_calls, less_overlap, outside_steps]}
        ms: {type: number, description: "How much of the delay it explains, which is at least 60%."}
        steps:
          type: array
          maxItems: 100
          description: The largest first. Empty if it is not known which steps usually overlap.
          items: {$ref: "#/components/schemas/DelayedStep"}
        example: {type: [object, "null"], required: [executionId, seq, node], description: The longest call of the first step.}
    RunTime:
      type: object
      required: [executionId, workflow, timing, durationMs, usualMs, usualRuns, slow, cause, comparedWith, complete, summary, items, totalCount]
      properties:
        timing: {enum: [ended, running, silent, untimed], description: "What durationMs runs to: the run's end, now, when it was last heard from, or the last time that it logged."}
        durationMs: {type: number}
        usualMs: {type: [number, "null"], description: The median of usualRuns other runs. Null if those are fewer than five.}
        usualRuns: {type: integer}
        slow: {type: [boolean, "null"], description: "At least 1.5 times the usual, 100 ms over it, and in the slowest quarter."}
        cause: {oneOf: [{$ref: "#/components/schemas/DelayCause"}, {type: "null"}], description: "Null if the run is not slow, or if nothing explains most of its delay."}
        comparedWith: {type: [string, "null"], description: "The ordinary run that stood for the usual in finding the cause. Null if the run is not slow, or if none is kept."}
        rows: {type: array, items: {$ref: "#/components/schemas/Segment"}, description: "With rows=true: each node on the path once, with the time of what ran inside it. A node is left out if under a tenth of it is on the path."}
        complete: {type: boolean, description: "False if a run on the path lacks its record, a node, or a node's end."}
        summary: {type: string, description: "The answer in words, for people. The wording may change."}
        criticalPath: {type: array, items: {$ref: "#/components/schemas/Segment"}, description: "In order of time. It adds up to durationMs, and a node may come more than once."}
        totalCount: {type: integer, description: Of kinds on the path.}
        behind: {$ref: "#/components/schemas/Behind"}
        items:
          type: array
          maxItems: 100
          description: The path by kind of node, the one most over its usual first. Without a usual, the longest first.
          items:
            type: object
            required: [workflow, node, ms, calls, longest, usualMs, usualCalls, usualCallMs, slowerSince]
            properties:
              workflow: {type: [string, "null"], description: Of the run that holds these nodes. Null if its record is lost.}
              node: {type: [string, "null"], description: Null for time in no node.}
              outOfScope: {type: boolean, description: "True for the whole time of child runs that are outside the token's workflows."}
              ms: {type: number}
              calls: {type: integer, description: On the path.}
              longest: {$ref: "#/components/schemas/Segment"}
              usualMs: {type: [number, "null"], description: "usualCalls times usualCallMs. Null also where only part of these calls is on the path, as with a node around others."}
              usualCalls: {type: [integer, "null"], description: "The same as calls, unless they all followed one another and a run usually makes fewer."}
              usualCallMs: {type: [number, "null"], description: The median of a whole call.}
              slowerSince: {type: [integer, "null"], description: If it had got slower by the time of this run. The usual is then from before that.}
    ComparedRun:
      type: [object, "null"]
      required: [id, workflow, state, startedAt, durationMs, complete]
      properties:
        state: {enum: [running, silent, done, failed, cancelled]}
        durationMs: {type: [number, "null"]}
        complete: {type: boolean, description: "If its log is not, a step may only seem absent."}
    ComparedCalls:
      type: object
      required: [states, ms, parallel, longestMs, example]
      properties:
        states: {type: object, additionalProperties: {type: integer}, description: "How many are done, failed, cancelled, running or unclosed."}
        ms: {type: number, description: The sum over those that ended.}
        parallel: {type: boolean, description: "Whether calls overlapped, so that their sum is more than the time that passed."}
        longestMs: {type: number}
        example: {type: object, required: [executionId, seq, node], description: "The last that did not succeed, or else the longest."}
    RunDiff:
      type: object
      required: [run, other, summary, slower, cause, outsideSteps, values, steps, truncated]
      properties:
        run: {$ref: "#/components/schemas/ComparedRun"}
        other: {$ref: "#/components/schemas/ComparedRun", description: Null if none was named and no other successful run of the workflow is kept.}
        summary: {type: [string, "null"], description: "The two durations and why they differ, for people. The wording may change."}
        slower: {type: [string, "null"], description: "The id of the run that took longer, if by 1.25 times and 20 ms, and if the other has ended."}
        cause: {oneOf: [{$ref: "#/components/schemas/DelayCause"}, {type: "null"}], description: "Of the slower run's delay. Null if neither is slower, or if nothing explains most of it."}
        outsideSteps: {type: [object, "null"], required: [run, other], additionalProperties: {type: number}, description: "The milliseconds of each critical path that are in no node, if they differ."}
        values:
          type: array
          maxItems: 50
          description: "Of error, workflow, trigger, labels and params. Each side is JSON text, cut to 200 characters, or null where it is absent."
          items: {type: object, required: [field, run, other], additionalProperties: {type: [string, "null"]}}
        steps:
          type: array
          maxItems: 50
          items:
            type: object
            required: [workflow, node, change, run, other]
            properties:
              workflow: {type: [string, "null"], description: "Null for the run's own steps, and otherwise the child run's."}
              node: {type: string, description: Its kind.}
              change: {enum: [ended, added, missing, time, calls], description: "The first that applies. A time differs by 1.5 times, 20 ms and 5% of the longer run, or is the cause."}
              run: {anyOf: [{$ref: "#/components/schemas/ComparedCalls"}, {type: "null"}]}
              other: {anyOf: [{$ref: "#/components/schemas/ComparedCalls"}, {type: "null"}]}
        truncated: {type: boolean}
        triggerEdit: {$ref: "#/components/schemas/Event", description: "The later of two revisions of one trigger, for those who may read history."}
    Covers: {type: object, required: [keptRuns, prunedRuns, oldestStartedAt], description: "What the log still holds. For a token with `workflows` it is of those, and prunedRuns is of the last 30 days."}
    Behind:
      type: object
      description: Present if summaries and counts lack commits that were made before this request.
      required: [commits, ms]
      properties: {commits: {type: integer}, ms: {type: integer, description: The age of the oldest.}}
    Retention:
      type: object
      required: [keptRuns, maxRuns, prunedRuns, oldestHeardAt, maxAgeMs, keptBytes, maxBytes, countsBytes, completeSince, livePrunedAt]
      additionalProperties: {type: [integer, "null"]}
      properties:
        prunedRuns: {type: integer, description: Erased ones too.}
        oldestHeardAt: {type: [integer, "null"], description: "When the oldest tree was last heard from. Null without maxAgeMs."}
        keptBytes: {type: [integer, "null"], description: "An estimate. Null without maxBytes."}
        countsBytes: {type: integer, description: "What the counts take beside the runs. An estimate, made once an hour."}
        completeSince: {type: [integer, "null"], description: "No tree that was heard from after this is pruned. Null if none ever was."}
        livePrunedAt: {type: [integer, "null"], description: "When live work last passed ten times the cap, and some was pruned."}
    NameErasure:
      type: object
      required: [kind, workflow, name, keptRuns, erased]
      properties:
        kind: {enum: [workflow, step, release, trigger, run, reason]}
        workflow: {type: string, description: Empty unless it is a step or a release.}
        name: {type: string}
        keptRuns: {type: integer, description: "How many kept runs have it, which in a dry run includes those that would go. It is erased only if none is left."}
        erased: {type: boolean}
    Erasure:
      type: object
      required: [id, rootId, runs, pinned, needsWholeTree, erased, changed, caused, causedRuns]
      properties:
        id: {type: string, description: The run that was asked for or matched.}
        rootId: {type: string}
        runs: {type: integer, description: In its whole tree.}
        pinned: {type: boolean}
        needsWholeTree: {type: boolean, description: "It is erased only with tree=true."}
        erased: {type: boolean}
        changed: {type: boolean, description: "It was left, since it has grown or was pinned after its dry run."}
        caused: {type: array, items: {type: string}, description: "Up to 100 kept runs that its events fired. Their params may hold the same text."}
        causedRuns: {type: integer, description: How many there are in all.}
        behind: {$ref: "#/components/schemas/Behind"}
    Completeness:
      type: object
      required: [partial, completeSince]
      properties:
        partial: {type: boolean, description: "Some counts of this period are lost, or were never made."}
        completeSince: {type: [integer, "null"], description: Null if none ever were.}
        ownerUnknown: {type: integer, description: "With `owner`: the runs or failures that are left out, since it is not known what started them."}
        behind: {$ref: "#/components/schemas/Behind"}
    ErrorGroup:
      type: object
      required: [id, workflow, node, pattern, count, handled, kept, firstSeenAt, lastSeenAt, new, runs, firstTrigger]
      additionalProperties: false
      properties:
        id: {type: string}
        workflow: {type: string}
        node: {type: [string, "null"], description: "The kind of node. Null outside any node, or without a kept run."}
        pattern: {type: [string, "null"], description: Null without a kept run.}
        otherRuns: {type: integer, description: "With `owner`: the failures that are not the owner's. `count` and `trend` leave them out, but `releases` and the times seen do not."}
        count: {type: integer, description: In the period.}
        handled: {type: integer, description: "Of those, how many were handled by a run above, or retried."}
        kept: {type: integer, description: "Of those, how many are still kept."}
        firstSeenAt: {type: integer, description: "Epoch milliseconds, whatever the period."}
        lastSeenAt: {type: integer}
        new: {type: boolean, description: First seen in the period.}
        runs: {type: array, items: {type: string}, description: The latest three kept runs in which it began.}
        firstTrigger: {type: [object, "null"], description: The trigger and revision behind its first run.}
        triggerEdit: {$ref: "#/components/schemas/Event", description: "The edit that made that revision, if it changed the trigger in the week before. Only for those who may read history."}
        resolved: {$ref: "#/components/schemas/Mark", required: [returnedAt], description: "returnedAt is its first failure since, or null."}
        muted: {$ref: "#/components/schemas/Mark", required: [until]}
        releases: {type: array, items: {type: object, required: [release, count]}, description: "The last 20 `release` labels of the runs in which it began in the period, in the order of their appearance."}
        trend: {type: array, items: {type: integer}, description: Counts in up to 24 equal parts of the period.}
    Problem:
      type: object
      required: [id, kind, severity, workflow, owners, since, message, next]
      additionalProperties: false
      properties:
        id: {type: string, description: "It stays the same while the problem stands, and if it returns."}
        severity: {enum: [critical, warning]}
        snoozed: {$ref: "#/components/schemas/Mark", required: [until], description: "Who snoozed it, why and until when."}
        kind: {enum: [projector_behind, event_given_up, backlog_growing, missed_events, stream_unusable, retention_behind, live_work_large, failing, overdue, overrunning, error_returned, new_error, failed_firings, trigger_unserved, clock_wrong, runtime_behind, runtime_unheard, run_silent, dropped_entries, dropped_events, step_slower, runs_set_aside]}
        workflow: {type: [string, "null"]}
        owners: {type: array, items: {type: string}, description: Of the triggers that it concerns.}
        since: {type: [integer, "null"], description: "Epoch milliseconds. For losses and failed firings it is the latest. Null where it is not known."}
        until: {type: integer, description: "For `missed_events`, when a runtime listened again. Absent while none does."}
        sinceIsRough: {const: true, description: "`since` is only about right: it begins the hour, or the day, in which the problem began."}
        message: {type: string, description: "It quotes an error's pattern only to those who may read trees."}
        next: {type: string, description: A command that shows more.}
        errorGroup: {type: string}
        triggerId: {type: string}
        triggerIds: {type: array, items: {type: string}, description: Every trigger that it concerns. A runtime's problem has only those that it leaves with no listener.}
        executionId: {type: string}
        runtime: {type: string}
        node: {type: string}
    NextRun:
      type: object
      description: Each enabled trigger with `every` or `schedule` has one.
      required: [triggerId, nextDueAt]
      properties:
        triggerId: {type: string}
        nextDueAt: {type: integer, description: "In epoch milliseconds, without the grace. It stays in the past until a missed run is made up."}
    Firing:
      type: object
      required: [triggerId, lastFiredAt, executionId, status, kept]
      properties:
        kept: {type: boolean, description: Whether that run is still kept.}
        silent: {const: true, description: "Beside running: nothing has been heard from the run for a while."}
        cancelled: {const: true, description: "Beside failed: it was stopped from outside."}
    Counted: {type: object, required: [items, totalCount], properties: {totalCount: {type: integer}}}
    Filter:
      type: object
      description: "{field: {operator: value}}, with AND, OR and NOT. describeSelection lists the fields."
      examples: [{status: {eq: failed}}]
    ListParams:
      type: object
      properties:
        offset: {type: integer, minimum: 0, default: 0}
        limit: {type: integer, minimum: 0, default: 50}
        filter: {$ref: "#/components/schemas/Filter"}
    ListBody: {$ref: "#/components/schemas/ListParams", properties: {params: {$ref: "#/components/schemas/ListParams"}}}
