// Writing a trigger without undoing anyone's edit, or mistaking one's own for someone else's.

/** @import {Edit, Trigger} from "../shared/types.js" */
/** @import {Fields} from "./merge.js" */
import { ApiError, can, get, getVersioned, me, send } from "../shared/api.js";
import { fullName } from "../shared/changes.js";
import { isOutage } from "../shared/states.js";
import { changedFields, sameFields } from "./merge.js";

/**
 * @typedef {{trigger: Trigger, verb: string, formerScript?: string, isGone?: boolean}} Saved
 * `trigger` is as the edit left it or, if it is gone, as it last was.
 * @typedef {{before: Fields, current: Trigger, edits: Edit[], ownSaved: boolean}} Conflict
 * `edits` are those of other people. `ownSaved` says that an unanswered edit came before them.
 * @typedef {{saved?: Saved, conflict?: Conflict}} Outcome If it has neither, nothing differed.
 */

/** @param {string} id */
export const triggerPath = (id) => `v1/triggers/${encodeURIComponent(id)}`;

/** @type {(error: unknown, status: number) => error is ApiError} */
const hasStatus = (error, status) => error instanceof ApiError && error.status === status;

/** The attempts of one person to make one edit. */
export class TriggerWriter {
  #key = crypto.getRandomValues(new BigUint64Array(2)).join("");
  /** @type {Fields[]} What was sent and got no answer, and so may have been saved. */
  #unanswered = [];
  /** @type {WeakMap<Fields, string>} */
  #reasonSentWith = new WeakMap();

  /** @param {Trigger | null} base The trigger as this person last saw it; null for a new one. */
  constructor(base) {
    this.base = base;
  }

  /**
   * After a conflict, `base` is the current trigger, so the next attempt goes on top of it.
   * @param {Fields} wanted Every editable field.
   * @param {string} reason
   * @returns {Promise<Outcome>}
   */
  async save(wanted, reason) {
    const { base } = this;
    if (!base) return this.#create(wanted, reason);
    return this.#update(base, wanted, reason).catch(async (error) => {
      throw hasStatus(error, 404) ? await deletedError(base) : error;
    });
  }

  /**
   * @param {Trigger} base
   * @param {Fields} wanted
   * @param {string} reason
   * @returns {Promise<Outcome>}
   */
  async #update(base, wanted, reason) {
    const formerScript = base.script;
    const { current, etag, ownSaved, conflict } = await this.#catchUp(base);
    if (ownSaved && sameFields(ownSaved, wanted))
      return {
        saved: { trigger: current, verb: this.#verb("Saved", [ownSaved], reason), formerScript },
      };
    if (conflict) return { conflict };
    const body = changedFields(current, wanted);
    try {
      const request = send("PATCH", triggerPath(current.id), { reason }, { body, etag });
      const written = await this.#answerTo(wanted, reason, request);
      if (written.revision === current.revision) return {};
      return { saved: { trigger: written, verb: "Saved", formerScript } };
    } catch (error) {
      if (hasStatus(error, 412)) return this.#update(current, wanted, reason);
      throw error;
    }
  }

  /**
   * @param {string} reason
   * @returns {Promise<Outcome>}
   */
  async remove(reason) {
    const base = /** @type {Trigger} */ (this.base);
    const gone = (/** @type {string} */ verb) => ({ trigger: base, verb, isGone: true });
    try {
      const { etag, conflict } = await this.#catchUp(base);
      if (conflict) return { conflict };
      await send("DELETE", triggerPath(base.id), { reason }, { etag });
      return { saved: gone("Deleted") };
    } catch (error) {
      if (hasStatus(error, 412)) return this.remove(reason);
      if (hasStatus(error, 404)) return { saved: gone("Already deleted:") };
      throw error;
    }
  }

  /**
   * @param {Fields} wanted
   * @param {string} reason
   * @returns {Promise<Outcome>}
   */
  async #create(wanted, reason) {
    const post = (/** @type {Fields} */ body) =>
      send("POST", "v1/triggers", { reason }, { body, key: this.#key });
    try {
      const trigger = await this.#answerTo(wanted, reason, post(wanted));
      const repeated = this.#unanswered.filter((sent) => sameFields(sent, wanted));
      return { saved: { trigger, verb: this.#verb("Created", repeated, reason) } };
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      // An unanswered attempt made the trigger. Repeating that one gives it, to be edited.
      for (const earlier of this.#unanswered) {
        this.base ??= await post(earlier).catch((refusal) => {
          if (!hasStatus(refusal, 409)) throw refusal;
          return null;
        });
      }
      if (!this.base) throw error;
      this.#unanswered = [];
      return this.save(wanted, reason);
    }
  }

  /**
   * @param {Fields} wanted
   * @param {string} reason
   * @param {Promise<Trigger>} request
   */
  #answerTo(wanted, reason, request) {
    this.#reasonSentWith.set(wanted, reason);
    return request.catch((error) => {
      if (isOutage(error)) this.#unanswered.push(wanted);
      throw error;
    });
  }

  /**
   * An attempt whose answer was lost is in the history with its own reason, for good.
   * @param {string} verb
   * @param {Fields[]} earlier
   * @param {string} reason
   */
  #verb(verb, earlier, reason) {
    const differs = earlier.some((sent) => this.#reasonSentWith.get(sent) !== reason);
    return differs ? `${verb}, but the history may have the reason of your earlier attempt:` : verb;
  }

  /**
   * Reads the trigger for its ETag, which a list does not give, and finds who changed it.
   * @param {Trigger} base
   */
  async #catchUp(base) {
    const { answer, version } = await getVersioned(triggerPath(base.id), {});
    /** @type {Trigger} */
    const current = answer;
    const edits = await editsBetween(base, current);
    // Each attempt was guarded, so one that was saved is the first edit after `base`.
    const ownSaved = this.#unanswered.find((sent) =>
      edits.length
        ? isOwnEdit(edits[0], base, sent)
        : current.revision !== base.revision && sameFields(sent, current),
    );
    if (current.revision !== base.revision) this.#unanswered = [];
    this.base = current;
    const before = ownSaved ?? base;
    const conflict = sameFields(before, current)
      ? undefined
      : { before, current, edits: edits.slice(ownSaved ? 1 : 0), ownSaved: Boolean(ownSaved) };
    return { current, etag: version ?? undefined, ownSaved, conflict };
  }
}

/**
 * The edit that deleted a trigger, if the token may read the history.
 * @param {string} id
 * @returns {Promise<Edit | undefined>}
 */
export async function deletionOf(id) {
  if (!can("listTriggerHistory")) return undefined;
  const [last] = (await get("v1/history", { trigger: id, order: "newest", limit: 1 })).items;
  return last?.type === "deleted" ? last : undefined;
}

/** @param {Trigger} trigger */
async function deletedError(trigger) {
  const { actor = "someone", reason } = (await deletionOf(trigger.id)) ?? {};
  const deleted = `“${fullName(trigger)}” was deleted by ${actor}${reason ? ` (${reason})` : ""}`;
  const detail = `${deleted}, so your edit is not saved. The History page can bring it back.`;
  return new ApiError(404, { detail });
}

/** @type {(edit: Edit, base: Trigger, sent: Fields) => boolean} */
function isOwnEdit(edit, base, sent) {
  const written = Object.fromEntries(edit.changes.map(({ field, after }) => [field, after]));
  return edit.actor === me.subject && sameFields({ ...base, ...written }, sent);
}

/**
 * Gives the edits between two versions, or none if the token may not read the history.
 * @param {Trigger} base
 * @param {Trigger} current
 */
async function editsBetween(base, current) {
  /** @type {Edit[]} */
  const edits = [];
  if (current.revision === base.revision || !can("listTriggerHistory")) return edits;
  const query = { trigger: base.id, after: base.revision, limit: 1000 };
  let cursor = null;
  do {
    const page = await get("v1/history", { ...query, cursor });
    edits.push(...page.items);
    cursor = page.nextCursor;
  } while (cursor);
  return edits.filter(({ revision }) => revision <= current.revision);
}
