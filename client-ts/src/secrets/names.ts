/** The names that secrets go by, and the values that are no secret or could be ordinary words. */

import { pattern } from "./spans.js";

/** Every secret's name holds one of these. */
export const NAME_HINTS =
  "pass|pw|secret|token|key|auth(?:orization)?|cookie|-signature|credential|sessi|webhook";
export const MAX_NAME_LENGTH = 80; // Only this much of a name's end is read.

const NAME_HINT = new RegExp(`${NAME_HINTS}|signature`, "i");
const WORDS = /[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\0-/:-\x7f]+/g;
// This is matched against words that are joined in lower case, up to the end of one of them.
const SECRET = pattern("")`(?:pass(?:word|wd|phrase|code)s?|pwd|secrets?|authorization|cookies?
  |x(?:amz|goog)signature|(?:db|smtp|ftp|mail|user|admin|proxy|redis|ssh|store|key)pass
  |(?:api|private|secret|access|account|signing|encryption|master|subscription|ssh|fernet|hmac)keys?
  |(?:access|refresh|auth|api)tokens|(token)|webhookur[li]|(?:slack|discord|teams|chat)webhook)
  (?:value|string|text|plain|raw|bytes|data|hash|header|pem|hex|b64|base64|base|json
  |confirm|confirmation|again|old|new)?\d{0,2}$`;
// After a secret's word, one of these makes the name one of a fact about the secret.
const ABOUT = pattern("")`^(?:id|name|ref|reference|arn|alias|label|prefix|type|kind|version|format
  |algorithm|alg|file|filename|path|dir|env|from|stdin|source|url|uri|endpoint|host|domain|region
  |location|count|total|length|len|size|limit|max|min|budget|usage|used|cost|price|rate|amount
  |balance|at|date|time|timestamp|ttl|age|day|second|ms|expire|expiry|expiration|lifetime|timeout
  |status|state|result|reason|message|error|exception|warning|failure|attempt|check|not|valid
  |invalid|expired|missing|required|enabled|denied|failed|changed|updated|created|sent|policy|rule
  |setting|config|option|mode|method|scope|strength|hint|field|prompt|description|reset|change
  |rotation|request|response|event|consent|banner|owner|issuer|provider|info|service|server|manager
  |store|bucket|cache|address|symbol|decimal|pair|index|logprob)s?$`;
// Tokens that page through a list, or that a language model counts.
const ORDINARY_TOKEN = pattern("")`(?:next|page|paging|pagination|continuation|cursor|sync|resume
  |idempotency|cancellation|^(?:max|min|num|first|last|start|end|stop|eos|bos|pad|unk|sep|cls|mask))$`;
const RATE = /(?:\b|_)per[\W_]|Per[A-Z]/;
const DOUBTFUL = /^(?:pass_?|pw|_?auth)$|credentials?$/i;
const OPAQUE = /^(?![\w-]{0,20}:\/\/|[/.~]|.*\.\w{2,4}$)(?=.*\d)(?=.*[A-Za-z])\S{20,}$/;
const PLAIN_WORD = String.raw`(?:\p{L}[^\P{L}A-Z]{0,14}|[A-Z]{2,15})(?:'[a-z]{1,2})?`;
const PLAIN_WORDS = pattern("u")`^${PLAIN_WORD}(?:(?:[,.:]? ${PLAIN_WORD})+[.!?]?)?$`;
// References to a variable or a store, templates, SQL's placeholders, and what is hidden already.
const NO_SECRET = pattern("")`^(?:(?:[Bb]earer|[Bb]asic|[Tt]oken) )?
  (?:\$\{[\w.:/#]+(?:(?<!:)-[\w./#]+)*\}|\$?\{\{[^{}]+\}\}|\{\}
  |(?=.{0,40}(?:_|[Pp]ass|PASS|[Ss]ecret|SECRET|[Tt]oken|TOKEN|[Kk]ey|KEY))
    (?:\$[A-Z][A-Z_]*|\{[A-Za-z_.]+\}|:[a-z_]+(?:(?<=_)\d+)?)
  |(?:env:|vault:|op://|arn:aws:(?:secretsmanager|ssm):)\S+|\?|%s|(?:%\(\w+\)s|\$\d{1,3})(?:::\w+)?
  |<redacted>|<getter>|<[A-Z][A-Za-z]*>|<(?:not logged|cut):.*>|\*+|\.\.\.
  |None|null|NULL|undefined|[Tt]rue|[Ff]alse|\s*)$`;

/** `last` is for a name that ends in a secret's word, as `fetchApiKey` does and `tokenJob` not. */
type Kind = "last" | "inner" | "doubtful" | "plain";

/** Which names hold a secret, less those that a user says do not. */
export class NameRule {
  readonly #unmasked: Set<string>;
  readonly #kinds = new Map<string, Kind>();

  constructor(unmasked: readonly string[] = []) {
    this.#unmasked = new Set([unmasked].flat().map((name) => String(name).toLowerCase()));
  }

  isSecret(name: string): boolean {
    const kind = this.kind(name);
    return kind === "last" || kind === "inner";
  }

  kind(name: string): Kind {
    const end = name.slice(-MAX_NAME_LENGTH);
    if (!NAME_HINT.test(end)) return "plain";
    if (this.#unmasked.size > 0 && this.#unmasked.has(name.toLowerCase())) return "plain";
    let kind = this.#kinds.get(end);
    if (!kind) {
      if (this.#kinds.size >= 4096) this.#kinds.clear();
      kind = kindOf(end);
      this.#kinds.set(structuredClone(end), kind); // A slice would keep its whole text in memory.
    }
    return kind;
  }
}

function kindOf(name: string): Kind {
  if (name === "PWD" || name === "OLDPWD") return "plain"; // The shell's working directory.
  const words = (name.match(WORDS) ?? []).map((word) => word.toLowerCase());
  for (let kind: Kind = "last"; words.length > 0; kind = "inner") {
    const letters = words.join("");
    const word = words.pop() ?? "";
    const found = SECRET.exec(letters);
    const isOrdinary =
      found?.[1] && (RATE.test(name) || ORDINARY_TOKEN.test(letters.slice(0, found.index)));
    // As one word `sessionid` is a cookie. A `session_id` is an id that people search for.
    if ((found && !isOrdinary) || /sess(?:ion)?id$/.test(word)) return kind;
    if (ABOUT.test(word)) break;
  }
  return DOUBTFUL.test(name) ? "doubtful" : "plain";
}

/** Decides a doubtful name. Node's `http` takes `auth` as `user:password`. */
export function isSecretHere(name: string, value: string, hasUser: boolean): boolean {
  if (/^p(?:ass_?|w)$/i.test(name)) return hasUser && value.length >= 6;
  return OPAQUE.test(value) || (/auth$/i.test(name) && /^[^\s:]+:(?!\/\/)\S{6,}$/.test(value));
}

/** Under a secret's name, these fields say which secret it is or where it is kept. */
export function isAboutSecret(name: string): boolean {
  return /(?:name|ref|env|from|type|path|file|arn|version|description|title|format|domain|^id|^status)$/i.test(
    name.slice(-20),
  );
}

/** Whether it could be an ordinary word or phrase, which is masked only where it stands. */
export function couldBeWords(text: string): boolean {
  return PLAIN_WORDS.test(text) && !/[b-df-hj-np-tv-xz]{6}/i.test(text);
}

/** False for what only stands for a secret, such as "${DB_PASSWORD}" or "***". */
export function isLiteral(text: string): boolean {
  return text.length > 2048 || !NO_SECRET.test(text);
}
