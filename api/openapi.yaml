openapi: 3.1.0
info:
  title: rp-dag
  version: "1"
  description: >-
    Triggers and the execution log of a workflow platform. Bodies are read as JSON whatever their
    Content-Type, up to 4 MiB. Reads carry an ETag and answer If-None-Match with 304.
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
  reason: &reason {name: reason, in: query, schema: {type: string, maxLength: 1000}, description: Why; kept in the history.}
  ifMatch: &ifMatch {name: If-Match, in: header, schema: {type: string}, description: "The trigger's ETag or its revision in quotes. If it has changed since, the answer is 412."}
  cursor: &cursor {name: cursor, in: query, schema: {type: string}, description: The nextCursor of the page before.}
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
      parameters:
        - {name: enabled, in: query, schema: {type: boolean}}
      responses:
        <<: *read
        "200":
          description: The triggers and the stream's revision.
          content:
            application/json:
              schema:
                type: object
                required: [items, revision]
                properties:
                  items: {$ref: "#/components/schemas/Triggers"}
                  revision: {type: integer}
    post:
      operationId: postTrigger
      tags: [triggers]
      summary: Create a trigger
      parameters: [*reason]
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
      parameters: [*reason, *ifMatch]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TriggerSettings"}}}
      responses: {<<: *edit, "200": {$ref: "#/components/responses/Trigger"}}
    delete:
      operationId: removeTrigger
      tags: [triggers]
      summary: Delete a trigger; its history stays
      parameters: [*reason, *ifMatch]
      responses: {<<: *edit, "204": {description: Deleted.}}
  /v1/history:
    get:
      operationId: getHistory
      tags: [history]
      summary: Trigger events, oldest first
      parameters:
        - {name: after, in: query, schema: {type: integer, minimum: 0}, description: Only later revisions.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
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
      parameters:
        - {name: status, in: query, schema: {$ref: "#/components/schemas/State"}}
        - {name: workflow, in: query, schema: {type: string}, description: The script path.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
        - *cursor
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
                  items: {$ref: "#/components/schemas/Runs"}
                  nextCursor: {type: [string, "null"]}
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
  /v1/executions/{id}/tree:
    get:
      operationId: getTree
      tags: [log]
      summary: A run's nodes and those of its descendants, depth first
      parameters: [*runId]
      responses:
        <<: *read
        "200":
          description: The tree.
          content: {application/json: {schema: {$ref: "#/components/schemas/Tree"}}}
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
      summary: Counts over the runs that are kept
      responses: {<<: *read, "200": {$ref: "#/components/responses/Stats"}}

  /healthz:
    get:
      operationId: getHealth
      tags: [operations]
      summary: Whether the process answers
      responses:
        <<: *edit
        "200": {description: It does., content: {application/json: {schema: {type: object}}}}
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
        params: {type: [object, "null"], description: Replaced whole; null removes it. At most 64 KiB.}
        enabled: {type: boolean}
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
        enabled: {type: boolean}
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
          code: {enum: [workflow_missing, matches_announcements]}
          message: {type: string}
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
        before: {$ref: "#/components/schemas/TriggerOrNull"}
        after: {$ref: "#/components/schemas/TriggerOrNull"}
        previousHash: {$ref: "#/components/schemas/Hash"}
        hash: {$ref: "#/components/schemas/Hash"}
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
        kind: {type: [string, "null"], examples: [node, sub]}
        input: {}
        result: {}
        error: {}
        childExecutionId: {type: [string, "null"]}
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
