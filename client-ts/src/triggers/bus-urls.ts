/**
 * The bus's URLs as options of nats.js, read as the service and the Python client read them.
 * No message repeats a value, since someone may give a secret in place of its file.
 */

import { readFileSync } from "node:fs";
import { unescape as decode } from "node:querystring";
import { jwtAuthenticator, nkeyAuthenticator } from "@nats-io/transport-node";

const PARAMETERS = ["creds", "nkey", "tlsca", "tlscert", "tlskey", "tlsfirst"];
const JWT = /\beyJ[\w-]+\.[\w-]+\.[\w-]+/;
const USER_SEED = /\bSU[A-Z2-7]{56}\b/;
const PEM = /-----BEGIN [\s\S]+/;

function parse(text: string): URL {
  const url = text.includes("://") ? text : `nats://${text}`;
  if (/^(nats|tls):/i.test(url) && URL.canParse(url) && new URL(url).host) return new URL(url);
  throw new TypeError("The bus's URL must be like nats://host:4222 or tls://host:4222");
}

/**
 * Call it for each connection: it reads the files anew, which may have been renewed.
 * A cluster has one set of credentials, which is the first given.
 */
export function busOptions(commaSeparated: string) {
  const texts = commaSeparated.split(",").map((text) => text.trim());
  const urls = texts.filter(Boolean).map(parse);
  const query = urls.map((url) => url.search.slice(1).replaceAll("+", "%2B"));
  const given = Object.fromEntries(new URLSearchParams(query.reverse().join("&")));
  check(given);

  const read = (name: string, pattern: RegExp, content: string) =>
    given[name] && readPart(name, given[name], pattern, content);
  const jwt = read("creds", JWT, "a user's JWT and NKey seed");
  const seed = read(jwt ? "creds" : "nkey", USER_SEED, "a user's NKey seed");
  const key = seed ? Buffer.from(seed) : undefined;
  const cert = read("tlscert", PEM, "a PEM certificate");
  const tls = {
    ca: read("tlsca", PEM, "a PEM certificate"),
    cert,
    key: read("tlskey", PEM, "an unencrypted PEM key") ?? cert,
    handshakeFirst: given.tlsfirst === "true",
  };
  const needsTls = Object.values(tls).some(Boolean) || urls.some((url) => url.protocol === "tls:");
  const { username, password } = urls.find((url) => url.username) ?? {};
  return {
    servers: urls.map((url) => url.host),
    tls: needsTls ? tls : undefined,
    ...(key && { authenticator: jwt ? jwtAuthenticator(jwt, key) : nkeyAuthenticator(key) }),
    ...(username && password && { user: decode(username), pass: decode(password) }),
    ...(username && !password && { token: decode(username) }),
  };
}

function check(given: Record<string, string>): void {
  if (Object.entries(given).some(([name, value]) => !PARAMETERS.includes(name) || !value)) {
    throw new TypeError(`The bus's URL takes ${PARAMETERS.join(", ")}, each with a value`);
  }
  if (given.creds && given.nkey) throw new TypeError("Give the bus creds or nkey, not both");
  if (given.tlskey && !given.tlscert) throw new TypeError("The bus's tlskey needs tlscert");
  if (!["true", "false", undefined].includes(given.tlsfirst)) {
    throw new TypeError("The bus's tlsfirst is true or false");
  }
}

function readPart(name: string, path: string, pattern: RegExp, content: string): string {
  let file: string;
  try {
    file = readFileSync(path, "utf8");
  } catch (error) {
    throw new Error(`The bus's ${name} cannot be read: ${(error as NodeJS.ErrnoException).code}`);
  }
  const part = pattern.exec(file)?.[0];
  if (!part) throw new Error(`The bus's ${name} must be a file with ${content}`);
  return part;
}
