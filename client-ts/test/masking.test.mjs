import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, get } from "node:http";
import { test } from "node:test";
import { inspect } from "node:util";
import { LogWriter } from "../dist/index.js";
import { Masker } from "../dist/masking.js";

const CASES = JSON.parse(
  readFileSync(new URL("../../tests/fixtures/masking_cases.json", import.meta.url), "utf8"),
);
const SECRET = "made-up-4711";
const MASK = "<redacted>";

/** What one writer stores for these runs, each of which is a list of its nodes' inputs. */
async function stored(runs, options) {
  const log = LogWriter.inMemory(options);
  const results = [];
  for (const inputs of runs) {
    await log.run("shop.js", async (run) => {
      for (const input of inputs) await run.node("step", () => {}, { input });
    });
    results.push(log.runs.at(-1).nodes.map((node) => node.input));
  }
  return results;
}

async function logged(value, options) {
  return (await stored([[value]], options))[0][0];
}

for (const name of CASES.secretNames) {
  test(`${name} is a secret's name`, async () => {
    assert.deepEqual(await logged({ a: [{ [name]: "word" }] }), { a: [{ [name]: MASK }] });
  });
}

for (const { input, result } of CASES.masked) {
  test(`masked: ${JSON.stringify(input)}`, async () => {
    assert.deepEqual(await logged(input), result);
  });
}

for (const value of CASES.unchanged) {
  test(`unchanged: ${JSON.stringify(value)}`, async () => {
    assert.deepEqual(await logged(value), value);
    assert.equal(new Masker().capture(value).changed, false);
  });
}

for (const { about, runs } of CASES.sequences) {
  test(about, async () => {
    const column = (name) => runs.map((run) => run.map((node) => node[name]));
    assert.deepEqual(await stored(column("input")), column("result"));
  });
}

class AxiosHeaders {
  "X-Api-Key" = SECRET;
  toJSON() {}
}

const HOLDERS = {
  field: { password: SECRET },
  quotes: { password: `'"${SECRET}` },
  lines: { privateKey: `${"a1".repeat(40)}\n${SECRET}\n${"b2".repeat(40)}` },
  pem: {
    key: `-----BEGIN PRIVATE KEY-----\n${"a1".repeat(32)}\n${SECRET}\n-----END PRIVATE KEY-----`,
  },
  map: new Map([["token", SECRET]]),
  nested: { cookies: { count: 1, sid: SECRET } },
  list: { "set-cookie": [`lang=${"e".repeat(70)}`, `sid=${SECRET}`] },
  pairs: [["X-Api-Key", SECRET]],
  named: [{ name: "DB_PASSWORD", value: SECRET }],
  headers: new Headers({ "X-Api-Key": SECRET }),
  request: new Request("https://h.example/", { headers: { "X-Api-Key": SECRET } }),
  response: new Response("", { headers: { "Set-Cookie": `sid=${SECRET}` } }),
  url: new URL(`https://ann:${SECRET}@h.example/`),
  query: new URL(`https://h.example/?access_token=${SECRET}`),
  form: new URLSearchParams({ client_secret: SECRET }),
  httpOptions: { host: "h", auth: `ann:${SECRET}` },
  nodemailer: { auth: { user: "ann", pass: SECRET } },
  spawn: { spawnargs: ["curl", "-u", `ann:${SECRET}`, `https://h.example/${"a".repeat(70)}`] },
  axios: Object.assign(new Error("401"), { config: { headers: new AxiosHeaders() } }),
  axiosBody: Object.assign(new Error("401"), { config: { data: `{"password":"${SECRET}"}` } }),
  rawRequest: { _header: `GET /${"a".repeat(70)} HTTP/1.1\r\nX-Api-Key: ${SECRET}\r\n\r\n` },
  rawHeaders: { rawHeaders: ["Accept", "*/*", "X-Api-Key", SECRET, "Host", "h"] },
  fetch: new TypeError("fetch failed", { cause: new Error(`https://h/?api_key=${SECRET}`) }),
};

for (const [name, value] of Object.entries(HOLDERS)) {
  test(`a secret in ${name} is masked in the value and in what inspect prints`, async () => {
    const printed = [false, true].map((colors) => inspect(value, { depth: 9, colors }));
    // Bun's `inspect` shows nothing of the web's classes.
    for (const each of [value, ...printed.filter((text) => text.includes(SECRET))]) {
      const text = JSON.stringify(await logged(each));
      assert.ok(text.includes(MASK) && !text.includes(SECRET), text);
    }
  });
}

test("a real request's credentials are masked in its error, and remembered from it", async (t) => {
  const server = createServer((_, response) =>
    response.setHeader("Set-Cookie", "sid=made-up-1").end(),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const url = `http://127.0.0.1:${server.address().port}/?api_key=made-up-2`;
  const headers = { "X-Api-Key": SECRET };
  const request = get(url, { agent: false, auth: "ann:made-up-3", headers });
  const [response] = await once(request, "response");
  response.resume();
  const error = Object.assign(new Error(`${SECRET} was refused`), { config: { headers }, request });
  assert.doesNotMatch(await logged(inspect(error, { depth: 6 })), /made-up/);

  const log = LogWriter.inMemory();
  await assert.rejects(log.run("shop.js", () => Promise.reject(error)));
  assert.match(log.runs[0].error, /<redacted> was refused/);
  assert.doesNotMatch(JSON.stringify(log.runs), /made-up/);
});

test("the environment keeps its ordinary variables", async (t) => {
  Object.assign(process.env, { SHOP_API_KEY: SECRET, SHOP_REGION: "eu" });
  t.after(() => delete process.env.SHOP_API_KEY);
  const { SHOP_API_KEY, SHOP_REGION } = await logged(process.env);
  assert.deepEqual([SHOP_API_KEY, SHOP_REGION], [MASK, "eu"]);
  assert.ok(!(await logged(inspect(process.env))).includes(SECRET));
});

test("bytes are masked inside, and their text is remembered", async () => {
  const base64 = (text) => Buffer.from(text).toString("base64");
  assert.equal(await logged(Buffer.from(`password=${SECRET}`)), base64(`password=${MASK}`));
  assert.ok(new Masker().capture(Buffer.from(`password=${SECRET}`)).changed);
  const values = [{ token: Buffer.from(SECRET) }, `a ${SECRET}`, Buffer.from(`a ${SECRET}`)];
  assert.deepEqual(await logged(values), [{ token: MASK }, `a ${MASK}`, MASK]);
});

test("a step that is named for a secret gives one", () => {
  assert.equal(new Masker().capture("word", "fetchApiKey").value, MASK);
  assert.equal(new Masker().capture("word", "tokenRefresher").value, "word");
});

test("options add to the default or take from it", async () => {
  const value = { password: SECRET, token: "USDC" };
  assert.deepEqual(await logged(value, { unmasked: ["Token"] }), { ...value, password: MASK });
  assert.deepEqual(await logged(value, { maskSecrets: false }), value);
  assert.deepEqual(await logged(value, { redact: Object.values }), [MASK, MASK]);
  assert.equal(await logged(value, { redact: assert.fail }), "<not logged: redact threw>");
  assert.match(await logged(value, { redact: async () => assert.fail() }), /gave a promise/);
  assert.equal(new Masker({ redact: (same) => same }).redact(value).changed, false);
});

test("a writer remembers its first secrets and its latest", () => {
  const writer = new Masker();
  for (let n = 0; n < 2000; n++) writer.forRun().capture({ token: `made-up-${n}-x` });
  const known = (n) => writer.forRun().hunt(`made-up-${n}-x`).changed;
  assert.deepEqual([0, 255, 256, 1743, 1744, 1999].map(known), [
    true,
    true,
    false,
    false,
    true,
    true,
  ]);
});

test("generated secrets are found however they are written", () => {
  const alphabet = [..."ab1 '\"`\\/%+&=.\né€😀"];
  let seed = 1;
  const pick = () => {
    seed = (seed * 48271) % 2147483647;
    return alphabet[seed % alphabet.length];
  };
  for (let round = 0; round < 300; round++) {
    const secret = `Zq7${Array.from({ length: 8 }, pick).join("")}Zq`;
    const json = JSON.stringify({ secret });
    const forms = [
      secret,
      inspect(secret),
      encodeURIComponent(secret),
      JSON.stringify(JSON.stringify(secret)),
    ];
    for (const source of [
      { secret },
      json,
      inspect({ secret }),
      `?${new URLSearchParams({ secret })}`,
    ]) {
      const run = new Masker().forRun();
      const text = JSON.stringify(run.hunt(run.capture([source, ...forms]).value).value);
      assert.ok(!text.includes("Zq"), `${inspect(source)} gave ${text}`);
    }
  }
});

test("no cut leaves half a secret", () => {
  const secret = "Zq".repeat(20);
  for (const text of [
    secret,
    `password=${secret}`,
    `"secret": "${secret}"`,
    `db://a:${secret}@h`,
  ]) {
    for (let overhang = 5; overhang < 60; overhang += 6) {
      const run = new Masker().forRun();
      if (text === secret) run.capture({ token: secret });
      const { value } = run.capture(" ".repeat(64_000 - overhang) + text + " ".repeat(5e6));
      assert.ok(!run.hunt(value).value.includes("ZqZ"), `${text} ${overhang}`);
    }
  }
});

// Quadratic time would take minutes for each of these, and linear time takes a moment.
const PIECES =
  String.raw`password|password=|password="|password=\"|password: a |token=a,|key>|cookie=a
  |cookie: a|cookie:a<|://a:|://a:@|a:b@tcp|bearer |\|-----BEGIN PRIVATE KEY-----|('token', '|secret=[
  |"secret":",|token%3D|curl -u |mysql -p'| --token '| --token -|-|?key=a|PASSWORD '|ghp_|sk-a|SG.a-|sig=
  |hello 3 auth |://a:b|token_a:|://|pass=|credentials=a|auth=('a','|token:{name:'|secret:['a',|/token:
  |token:Digest a="|eyJaaaaaaaa.|a|1| |...|made-up...|made-up |%25|''|[|{"a":|é`.split(
    /\s*\n\s*\||\|/,
  );

test("no text makes masking quadratic", () => {
  for (const piece of [...PIECES, "password=${", "\x1b[1", "token: |\n ", "curl | "]) {
    const run = new Masker().forRun();
    run.capture({ token: "made-up-4712" });
    const text = `${piece.repeat(200_000 / piece.length)}\n"' @tcp( ?api_key=${SECRET}`;
    const before = process.cpuUsage();
    const shown = run.hunt(run.text(text).value).value;
    assert.ok(process.cpuUsage(before).user < 2e6, piece);
    assert.ok(!shown.includes(SECRET) && !shown.startsWith("<not logged"), piece);
  }
});
