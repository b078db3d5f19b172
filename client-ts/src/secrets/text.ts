/**
 * Secrets in text: spelled out beside their names, or of a well-known shape.
 * The time is linear: a pattern either looks a bounded way ahead, or the search goes on after it.
 */

import { CUT } from "../values.js";
import { commandSpans, PROGRAM_HINTS } from "./commands.js";
import {
  couldBeWords,
  isAboutSecret,
  isSecretHere,
  MAX_NAME_LENGTH,
  NAME_HINTS,
  type NameRule,
} from "./names.js";
import { closingQuote, matchAt, pattern, QUOTE, type Span, skip } from "./spans.js";

const WORD = String.raw`(?:[A-Za-zÀ-῿][a-zÀ-῿]{0,19}[.!?:]?|[A-Z]{2,4}\.?|\d{1,3}|[^\wÀ-￿]{1,3})`;
// The prefixes that vendors publish for their tokens.
const VENDORS = `gh[pousr]_|github_pat_|gl(?:pat|rt)-|xox[bpars]-|xapp-1-|sk-(?:proj|svcacct|ant)-
  |[sr]k_(?:live|test)_|whsec_|shpat_|dop_v1_|pypi-AgE`;
const HINT = pattern("i")`${NAME_HINTS}|${PROGRAM_HINTS}|${VENDORS}|sk-|hf_|npm_|AIza|SG\.|\.eyJ
  |bearer|sig(?:nature)?=|hooks\.slack|@tcp\(|identified by|://[^\s:/@]{0,256}[:@]`;

// The group, which ends the match, is the secret.
const SHAPES = [
  pattern("g")`(?<=^|[^A-Za-z\d]|%[\dA-F]{2}|\\[nt])((?:${VENDORS})[\w-]{10}[\w-]*
    |(?:sk-|hf_|npm_)[A-Za-z\d]{30}[A-Za-z\d]*|AIza[\w-]{35}|SG\.[\w-]{20,99}\.[\w-]{20}[\w-]*)`,
  /(?:hooks\.slack\.com\/[a-z]{1,12}|discord(?:app)?\.com\/api\/webhooks\/\d{1,24})\/([\w/-]{16,})/g,
  pattern("g")`(?:[Bb]earer|BEARER)(?: {1,4}|%20)(?!${WORD}(?![\w.~+/=-]))([\w.~+/=-]+)`,
  /\bhello [23] auth \S{1,128} ([^\s"']+)/gi, // Redis's greeting.
  /(?<![\w:/])\w{1,64}:([^\s@]{1,128})(?=@tcp\()/g,
  /(?<![\w-])(?:sig|[Ss]ignature)=(?![a-z_]{1,15}(?![\w%+/=~-])|SIG[A-Z]{1,6}\b)([\w%+/=~-]{8,})/g,
  // Only as an API key looks: not a path, a word or a number.
  /[?&]key=(?![A-Za-z]+\b|\d+\b)([A-Za-z\d]{20,})(?![\w%/-]|\.\w)/g,
  /(?<![\w-])(eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+)/g, // A signed JWT.
];
// The group is the quote that opens the secret, in SQL or in a pair of user and password.
const OPENINGS = [
  /\bPASSWORD (\\{0,7}(?:'(?![),}\]])|"(?=\w)))/g,
  /(?:(?:with|login|encrypted) password|identified by) (\\{0,7}(?:'(?![),}\]])|"(?=\w)))/gi,
  /auth(?:=|'?: )[([] ?['"][^'"\n]{0,256}['"], ?(['"])(?=[^'"\n]{1,512}['"](?:\)|(?<![a-z].) \]))/g,
];
// Node and Bun keep a message's headers as one list of names and values.
const RAW_HEADERS = /(?<=[Rr]awHeaders\)?: )\[[^\]]*/g;
const PRIVATE_KEY = /-----BEGIN [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----/g;
const IN_PRIVATE_KEY = /[\w\s+/=\\:,.()]+|-(?!----)|' \+\n *'/y;
// Up to the last @ before the host, since passwords are often pasted in unescaped.
const USER_INFO = /:\/\/([^\s:/?#"<>[]{0,256})(?::((?:(?!:\/\/)[^\s"<>]){1,2048}))?/g;

const NAME_HINT = new RegExp(NAME_HINTS, "gi");
const NAME_START = /(?<=((?:(?:api|private|secret) (?=key))?[\w-]{0,80}))/iy;
// The rest of a name and what joins it to its value: name="x" value="y", ("x", "y"), x=y or <x>y.
const JOINT = pattern("y")`(?<rest>[\w-]{0,32})(?![\w-])
  (?:${QUOTE},?\s{0,40}(?:(?:${QUOTE})?[Vv]alue(?:${QUOTE})?(?:: ?|=))(?=${QUOTE})
  |(?<pair>${QUOTE},\s{0,40})(?=b?${QUOTE})
  |(?<closed>${QUOTE}\]?|\]|%5[Dd])? {0,8}(?<sign>=>|=(?!=)|:(?![:/])|%3[Dd])(?<gap>[ \t]{0,8})
  |(?<tag>>)(?=[^<]{1,512}</))`;
const OPENING = pattern("y")`(?:[A-Za-z]{1,20}\()?[bru]?(${QUOTE})`;
const PAIR_START = pattern("y")`(?<=(?:(?<!\w)\(|\[\s{0,40}\[|[\])],\s{0,40}\[)\s{0,40}b?${QUOTE})`;
// A string in a printed list or object, after any members that are no strings.
const MEMBER = pattern("y")`[[{,]\s{0,80}(?:[\w"'-]{1,80}: ?[\w.]{1,40},\s{0,80}){0,20}
  (?:(?:${QUOTE})?([\w-]{1,80})(?:${QUOTE})?: ?|(?<!\{\s{0,80}))b?(${QUOTE})`;
// An unquoted value goes on past punctuation, unless the next name follows that.
const BARE = pattern("y")`[^\s&"'\\,;<…)\]}]+|\\(?![nrt"'\\])
  |(?!;[A-Z][a-z]{1,12} \w{1,20}=)[&"',;)\]}](?=\w)(?![\w.%[\]-]{1,60}[=:])`;
const REFERENCE = /\$?\{\{[^{}]{1,200}\}\}|\$\{[\w.:/#-]{0,200}\}(?<!:-.{0,200})|%\(\w{1,80}\)s/y;
const COOKIE = /(?:; ?)?[^\s"'\\;=]{1,256}=[^\s"'\\;]*/y;
const SIGNED_HEADER =
  /(?:(?:Digest|OAuth|AWS4\S{0,20}) |(?<=[,"] ?))\w{1,80}=(?:"[^"]{0,4096}"|[^\s,"']*),? ?/y;
const SCHEME = /(bearer|basic|token|digest|negotiate|apikey|bot) /iy;
const ONE_WORD = pattern("")`^${WORD}$`;
const USER = /\b(?:user(?:_?name)?|login)\\*["']? ?[=:]/i;

/** A quick test that spares most text a closer look. */
export function mayHoldSecret(text: string): boolean {
  return HINT.test(text);
}

export function* secretSpans(text: string, names: NameRule): Iterable<Span> {
  yield* namedSpans(text, names);
  yield* commandSpans(text, names);
  for (const shape of SHAPES) {
    for (let found = matchAt(shape, text, 0); found; found = shape.exec(text)) {
      yield [shape.lastIndex - (found[1] ?? "").length, shape.lastIndex];
    }
  }
  for (const opening of [...OPENINGS, PRIVATE_KEY]) {
    for (let found = matchAt(opening, text, 0); found; ) {
      const start = opening.lastIndex;
      const end = found[1]
        ? closingQuote(text, start, found[1])
        : skip(IN_PRIVATE_KEY, text, start);
      yield [start, end];
      found = matchAt(opening, text, end);
    }
  }
  for (const { 0: list, index } of text.matchAll(RAW_HEADERS)) {
    const spans = [...members(list, 0, "")];
    for (const [at, [start, end]] of spans.entries()) {
      const name = at % 2 === 1 ? list.slice(...(spans[at - 1] as Span)) : "";
      if (names.isSecret(name)) yield [index + start, index + end];
    }
  }
  for (let url = matchAt(USER_INFO, text, 0); url; url = USER_INFO.exec(text)) {
    yield passwordInUrl(text, url);
  }
}

/** The span is empty if the URL has none. */
function passwordInUrl(text: string, { 1: user = "", 2: rest = "", index }: RegExpExecArray): Span {
  const start = index + user.length + 4;
  const first = rest.indexOf("@");
  if (user.includes("@") && first < 0) {
    // With no password, a long user name is a token, as in https://TOKEN@github.com.
    return [index + 3, index + 3 + (/^[^.@]{32,}(?=@)/.exec(user)?.[0].length ?? 0)];
  }
  if (/^\d{1,5}(?:[/?#,;')]|$)/.test(rest)) return [start, start]; // It is a port.
  if (first >= 0) {
    return [
      start,
      start + rest.lastIndexOf("@", (matchAt(/[?,']|[/=]@|$/g, rest, first)?.index ?? 0) - 1),
    ];
  }
  if (rest && text.startsWith(CUT, start + rest.length - 1))
    return [start, start + rest.length - 1];
  // As in azure://app:password?tenant=1.
  return [start, start + (/^(?!port\?)[^/?#{$]+(?=\?\w+=)/i.exec(rest)?.[0].length ?? 0)];
}

/** A name in a text, with where it starts, what joins it to its value, and where that starts. */
type Named = {
  name: string;
  nameAt: number;
  at: number;
  joint: Record<string, string | undefined>;
};

function* namedSpans(text: string, names: NameRule): Iterable<Span> {
  for (let hint = matchAt(NAME_HINT, text, 0); hint; ) {
    let at = hint.index + hint[0].length;
    const joint = matchAt(JOINT, text, at)?.groups;
    if (joint) {
      const nameAt = hint.index - (matchAt(NAME_START, text, hint.index)?.[1]?.length ?? 0);
      const name = text.slice(nameAt, at) + joint.rest;
      // In an ODBC string, PWD is no directory.
      const kind = name === "PWD" && text[nameAt - 1] === ";" ? "last" : names.kind(name);
      const named = { name, nameAt, at: JOINT.lastIndex, joint };
      for (const [start, end] of kind === "plain" ? [] : valueSpans(text, named, kind)) {
        const near = (at: number) => text.slice(Math.max(at - MAX_NAME_LENGTH, 0), at);
        const hasUser = () => USER.test(near(nameAt) + near(end + MAX_NAME_LENGTH));
        if (kind !== "doubtful" || isSecretHere(name, text.slice(start, end), hasUser())) {
          yield [start, end];
        } else if (end - start <= 512) continue; // It may hold names of its own.
        at = end;
      }
    }
    hint = matchAt(NAME_HINT, text, at);
  }
}

function valueSpans(text: string, named: Named, kind: string): Iterable<Span> {
  const { name, nameAt, at, joint } = named;
  const before = text[nameAt - 1] ?? "";
  if (joint.tag) return /[<:]/.test(before) ? [[at, text.indexOf("<", at)]] : [];
  if (joint.pair && !matchAt(PAIR_START, text, nameAt)) return [];
  const quote = matchAt(OPENING, text, at)?.[1];
  if (quote) {
    const start = OPENING.lastIndex;
    // In "Enter password:" the quote ends a string; none begins.
    if (!joint.closed && /[),}\]\n]/.test(text[start] ?? "")) return [];
    const end = closingQuote(text, start, quote);
    return joint.pair && !matchAt(/\s{0,40}[)\]]/y, text, end + quote.length) ? [] : [[start, end]];
  }
  if (matchAt(REFERENCE, text, at)) return [];
  if (before === ";" && matchAt(/\{[^{}\n]{1,200}\}/y, text, at))
    return [[at, text.indexOf("}", at) + 1]];
  if (/[[{]/.test(text[at] ?? "")) return kind === "doubtful" ? [] : members(text, at, name);
  const span = bareValue(text, named, kind === "last");
  return span ? [span] : [];
}

/** Node prints a request's headers as `cookie: [ 'Cookie', 'a=b' ]`, where the name is no secret. */
function* members(text: string, at: number, name: string): Iterable<Span> {
  for (let member = matchAt(MEMBER, text, at); member; ) {
    const { 1: key = "", 2: quote = "" } = member;
    const start = MEMBER.lastIndex;
    const end = closingQuote(text, start, quote);
    const isName =
      text[end + quote.length] === ":" || text.slice(start, end).toLowerCase() === name;
    if (!isName && !isAboutSecret(key)) yield [start, end];
    member = matchAt(MEMBER, text, end + quote.length);
  }
}

function bareValue(text: string, named: Named, endsInSecret: boolean): Span | undefined {
  const { name, nameAt, joint } = named;
  const { sign, gap, closed } = joint;
  let { at } = named;
  if (sign?.[0] === "%") return [at, skip(/[\w.+~-]+|%(?!26)/y, text, at)];
  // In `password= host=db` it is empty.
  if (sign === "=" && gap && text[at - gap.length - 2] !== " ") return;
  const block = sign === ":" && matchAt(/[|>][+-]?\r?\n( {1,80})/y, text, at);
  if (block) {
    const start = at + block[0].length;
    return [start, skip(pattern("y")`[^\r\n]+|\r?\n${block[1] ?? ""}`, text, start)];
  }
  const signed = skip(SIGNED_HEADER, text, at);
  if (signed > at) return [at, signed];
  const scheme = matchAt(SCHEME, text, at)?.[1]?.toLowerCase();
  if (scheme) at += scheme.length + 1;
  if (matchAt(REFERENCE, text, at) || /[[{]/.test(text[at] ?? "")) return;
  const cookies = /cookie/i.test(name) ? skip(COOKIE, text, at) : at;
  if (cookies > at) return [at, cookies];
  // In "bad token: token is expired", the second "token" is no scheme.
  if (sign !== ":" || (scheme && !name.toLowerCase().endsWith(scheme)))
    return [at, skip(BARE, text, at)];
  const lead = text.slice(Math.max(nameAt - 2, 0), nameAt);
  if (!gap && !closed && /[:/]$/.test(lead)) return; // A part of a path, as in arn:…:secret:name.
  const end = skip(BARE, text, at);
  const value = text.slice(at, end);
  const isCount = /^\d+$/.test(value);
  // It may be a logger's or a host's name, as in "token-refresher: started".
  if (!endsInSecret && (isCount || couldBeWords(value))) return;
  // "Invalid password: too short" is a sentence, and `password: swordfish` is YAML.
  const followsWord = /^[a-z ]+$/i.test(name) && /[\p{L}_:] /u.test(lead);
  const leadsWord = /^ [\p{L}\d]/u.test(text.slice(end, end + 2));
  return (followsWord || leadsWord || isCount) && ONE_WORD.test(value) ? undefined : [at, end];
}
