/** Secrets in a command line: as a shell takes it, as a printed list, or with NULs between words. */

import type { NameRule } from "./names.js";
import { closingQuote, matchAt, pattern, QUOTE, type Span, skip } from "./spans.js";

export const PROGRAM_HINTS = "curl|mysql|mariadb|mongo|-cli|docker|sshpass";

const GAP = String.raw`(?: {1,40}(?! )|\0|${QUOTE},\s{0,40}(?=${QUOTE}))`; // Between two arguments.
const NAMED_OPTION = pattern("g")`(?:(?<![\w-])--|(?<=[ \0"'])-)(?!no-|ask-|with-|prompt-)
  (\w[\w-]{2,80})${GAP}`;
// What follows an option in a sentence about it, as in "--token is required".
const PROSE = /(?:is|was|to|and|or|not|must|cannot|requires|option|flag|argument)(?!\S)/y;
const COMMAND_END = /(?<!\\|',)\n| \| | && |$/g;
const BARE = /\{\{[^{}]{1,200}\}\}|[^\s\0"'`\\,;<…)\]{]+|\{|\\(?![nrt"'\\])|["',;)\]](?=\w)/y;
// Another option follows, or a command that gives the value.
const NO_VALUE = pattern("y")`(?<=[\s,\0])(?:${QUOTE})?-|(?:${QUOTE})?\$\(`;
const OPENING = pattern("y")`${QUOTE}`;
const QUOTE_BEFORE = pattern("y")`(?<=(${QUOTE}))`;

// A short option means a password only to some programs: to ssh, -p is a port.
const PROGRAMS = Object.entries({
  curl: `--(?:proxy-)?user${GAP}|-[fiksvLS]{0,6}[uU]${GAP}?`,
  "(?:mysql|mariadb)[a-z-]{0,12}": String.raw`-p(?![\s\0]|${QUOTE}(?![^\s,\])])|\d+:\d)`,
  [String.raw`mongo(?:sh|dump|restore|export|import)|docker${GAP}\W{0,8}login`]: `-p${GAP}?`,
  sshpass: String.raw`-p(?<=sshpass\W{1,40}-p)${GAP}?`,
  "(?:redis|valkey)-cli": `(?:-a|--pass)${GAP}`,
}).map(([name, option]) => ({
  program: pattern("g")`(?:(?<![\w./-])|(?<=bin/))(?:${name})(?:\.exe)?(?=${GAP})`,
  option: pattern("g")`(?<=[\s\0"'])(?:${option})`,
  startsWithUser: name === "curl",
}));

export function* commandSpans(text: string, names: NameRule): Iterable<Span> {
  if (!text.includes("-")) return;
  yield* values(text, NAMED_OPTION, (name) => names.isSecret(name));
  for (const { program, option, startsWithUser } of PROGRAMS) {
    for (let found = matchAt(program, text, 0); found; ) {
      const at = found.index;
      const command = text.slice(at, matchAt(COMMAND_END, text, at + found[0].length)?.index);
      for (const [start, end] of values(command, option)) {
        const user = startsWithUser ? command.slice(start, end).indexOf(":") + 1 : 0;
        if (user || !startsWithUser) yield [at + start + user, at + end];
      }
      found = matchAt(program, text, at + command.length);
    }
  }
}

function* values(
  text: string,
  options: RegExp,
  isSecret?: (name: string) => boolean,
): Iterable<Span> {
  for (let option = matchAt(options, text, 0); option; ) {
    let at = option.index + option[0].length;
    if (!isSecret || (isSecret(option[1] ?? "") && !matchAt(PROSE, text, at))) {
      const span = argument(text, option, at);
      yield span;
      at = span[1];
    }
    option = matchAt(options, text, at);
  }
}

function argument(text: string, option: RegExpExecArray, at: number): Span {
  if (matchAt(NO_VALUE, text, at)) return [at, at];
  if (text[option.index - 1] === "\0") return [at, skip(/[^\0]+/y, text, at)];
  const opening = matchAt(OPENING, text, at)?.[0];
  if (opening) return [at + opening.length, closingQuote(text, at + opening.length, opening)];
  const around = !option[0].includes(" ") && matchAt(QUOTE_BEFORE, text, option.index)?.[1];
  return [at, around ? closingQuote(text, at, around) : skip(BARE, text, at)]; // As in '-pa b'.
}
