/** The cache as the writer uses it: entries, and the journal of those not yet confirmed. */

const JOURNAL = "dag:log:unconfirmed";
const TIMEOUT_MS = 3000;

interface Connection {
  readonly isOpen: boolean;
  sendCommand(command: string[]): Promise<unknown>;
  destroy(): void;
}

export class Staging {
  /** The key is a cluster node's address, or empty for the server that the URL names. */
  readonly #connections = new Map<string, Promise<Connection>>();

  constructor(
    readonly url: string,
    readonly ttlSeconds: number,
  ) {}

  /** Notes the batch in the journal and sets its entries. Gives whether each one found room. */
  async put(batch: string, entries: [key: string, text: string][]): Promise<boolean[]> {
    const ttl = `${this.ttlSeconds}`;
    const keys = JSON.stringify(entries.map(([key]) => key));
    await this.#all([
      ["HSET", JOURNAL, batch, keys],
      ["EXPIRE", JOURNAL, ttl],
    ]);
    const replies = await this.#settled(entries.map(([key, text]) => ["SETEX", key, ttl, text]));
    return replies.map((reply) => {
      if (reply instanceof Error && !reply.message.startsWith("OOM")) throw reply;
      return !(reply instanceof Error);
    });
  }

  async delete(keys: string[]): Promise<void> {
    if (!keys.length) return;
    const [reply] = await this.#settled([["DEL", ...keys]]);
    // A cluster refuses keys of several slots in one command.
    if (reply instanceof Error) await this.#all(keys.map((key) => ["DEL", key]));
  }

  async confirm(batches: string[]): Promise<void> {
    if (batches.length) await this.#all([["HDEL", JOURNAL, ...batches]]);
  }

  async unconfirmed(): Promise<string[]> {
    const [names] = await this.#all([["HKEYS", JOURNAL]]);
    return names as string[];
  }

  /** Empty for a batch that is gone or cannot be read. */
  async keysOf(batch: string): Promise<string[]> {
    const [text] = await this.#all([["HGET", JOURNAL, batch]]);
    try {
      return JSON.parse(text as string).filter((key: unknown) => typeof key === "string");
    } catch {
      return [];
    }
  }

  /** The next command connects again. */
  disconnect(): void {
    for (const connection of this.#connections.values()) {
      connection.then((open) => open.destroy()).catch(() => {});
    }
    this.#connections.clear();
  }

  async #all(commands: string[][]): Promise<unknown[]> {
    const replies = await this.#settled(commands);
    const error = replies.find((reply) => reply instanceof Error);
    if (error) throw error;
    return replies;
  }

  /** Sends the commands together. Gives each one's reply or its error. */
  async #settled(commands: string[][], address = ""): Promise<unknown[]> {
    let timer: NodeJS.Timeout | undefined;
    const timeout = new Promise<never>((_, reject) => {
      const giveUp = () => reject(new Error("the cache did not answer in time"));
      // After a busy spell, replies that have already arrived get their turn first.
      timer = setTimeout(() => {
        timer = setTimeout(giveUp, TIMEOUT_MS / 2).unref();
      }, TIMEOUT_MS).unref();
    });
    const exchange = this.#connect(address).then((connection) =>
      Promise.all(commands.map((command) => connection.sendCommand(command).catch(identity))),
    );
    const replies = await Promise.race([exchange, timeout]).finally(() => clearTimeout(timer));
    if (!address) await this.#followMoves(commands, replies);
    return replies;
  }

  /** A cluster's node answers for another's key with that node's address. */
  async #followMoves(commands: string[][], replies: unknown[]): Promise<void> {
    const moved = new Map<string, number[]>();
    replies.forEach((reply, index) => {
      const address = reply instanceof Error && /^MOVED \d+ (\S+)/.exec(reply.message)?.[1];
      if (!address) return;
      if (!moved.has(address)) moved.set(address, []);
      moved.get(address)?.push(index);
    });
    for (const [address, indexes] of moved) {
      const again = indexes.map((index) => commands[index] as string[]);
      const answers = await this.#settled(again, address);
      for (const index of indexes) replies[index] = answers.shift();
    }
  }

  async #connect(address: string): Promise<Connection> {
    const known = await this.#connections.get(address);
    if (known?.isOpen) return known;
    // The cache may close an idle connection, and two callers must not both replace it.
    if (known) this.disconnect();
    const connection = this.#connections.get(address) ?? this.#open(address);
    this.#connections.set(address, connection);
    return connection;
  }

  async #open(address: string): Promise<Connection> {
    // The import is late, so that a program that logs nothing does not pay for it.
    const { createClient } = await import("@redis/client");
    const url = new URL(this.url);
    if (address) url.host = address;
    const client = createClient({
      url: url.href.replace(/^valkey/, "redis"),
      RESP: 2,
      commandOptions: { timeout: undefined }, // A timer for each command would cost too much.
      socket: { reconnectStrategy: false, connectTimeout: TIMEOUT_MS },
    });
    client.on("error", () => {}); // The commands that it affects reject too.
    client.unref();
    return client.connect();
  }
}

function identity(value: unknown): unknown {
  return value;
}
