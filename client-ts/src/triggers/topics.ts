/** Matching topics against triggers' patterns, by the rules of NATS. */

const startsWild = (pattern: string) => /^[*>]/.test(pattern);

/** Whether `pattern` matches a topic, or every topic that another pattern does. */
export function covers(pattern: string, other: string): boolean {
  const given = other.split(".");
  const wanted = pattern.split(".");
  for (const [index, segment] of wanted.entries()) {
    if (segment === ">") return index < given.length;
    if (segment === "*" ? given[index] === ">" : segment !== given[index]) return false;
  }
  return wanted.length === given.length;
}

/** Whether some topic matches both patterns. */
export function overlap(pattern: string, other: string): boolean {
  const ours = pattern.split(".");
  const theirs = other.split(".");
  for (const [index, segment] of ours.slice(0, theirs.length).entries()) {
    const pair = [segment, theirs[index]];
    if (pair.includes(">")) return true;
    if (!pair.includes("*") && pair[0] !== pair[1]) return false;
  }
  return ours.length === theirs.length;
}

/** In a message's topic, `>` is a character like any other. */
export function matches(pattern: string, topic: string): boolean {
  return pattern === topic || covers(pattern, topic.replace(/(?<=^|\.)>(?=\.|$)/g, "*"));
}

/** NATS keeps topics that start with `$` or `_INBOX.` for itself, so a pattern must name them. */
export function fires(pattern: string, topic: string): boolean {
  return !(startsWild(pattern) && /^(\$|_INBOX\.)/.test(topic)) && matches(pattern, topic);
}

/** JetStream sends a consumer its copy on any topic, but labelled with the original's. */
export const isStreamCopy = (reply = "") => reply.startsWith("$JS.");

/** A copy fires a pattern that names the consumer's topic, unless the original has fired it. */
export function takesStreamCopy(pattern: string, topic: string): boolean {
  return !startsWild(pattern) && !matches(pattern, topic);
}
