/**
 * One connection at a time to a NATS cluster. The library's own reconnection is off, so that
 * whoever uses a connection starts afresh on the next, and knows what it may have missed.
 */

import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";
import { setMaxListeners } from "node:events";
import { isIP, type Socket } from "node:net";
import { connect, type NatsConnection } from "@nats-io/transport-node";
import { busOptions } from "./bus-urls.js";
import { pause, within } from "./waiting.js";

const SLOW_MS = 2000;
/** A slow server is waited for, since leaving it loses the events that are on their way. */
const DEAD_MS = 30_000;
const RETRY_MS = 500;

// When a server does not greet it, nats.js leaves the socket open, which keeps a process alive.
const dialling = new AsyncLocalStorage<{ sockets?: Socket[] }>();
subscribe("net.client.socket", (message) => {
  dialling.getStore()?.sockets?.push((message as { socket: Socket }).socket);
});

export class Connection {
  /** It is told when the server denies something, or has no room for it. */
  onRefusal: (error: Error) => void = () => {};
  readonly #end = new AbortController();
  readonly ended = this.#end.signal;
  #askedAt = Infinity;

  constructor(
    readonly nats: NatsConnection,
    onMembers: (addresses: string[]) => void,
  ) {
    setMaxListeners(0, this.ended);
    void nats.closed().then((error) => this.#end.abort(error ?? new Error("it has hung up")));
    void this.#watch(onMembers);
  }

  get isUp(): boolean {
    return !this.ended.aborted && performance.now() - this.#askedAt < SLOW_MS;
  }

  /** Returns once the server has acted on all that was sent, and its refusals have been told. */
  async confirm(question: Promise<unknown> = this.nats.flush()): Promise<void> {
    this.#askedAt = performance.now();
    const isAnswered = await within(question, DEAD_MS, this.ended);
    await new Promise(setImmediate);
    this.ended.throwIfAborted();
    if (!isAnswered) throw new Error("it does not answer");
    this.#askedAt = Infinity;
  }

  async close(): Promise<void> {
    this.#end.abort(new Error("the connection is closed"));
    await within(this.nats.close(), RETRY_MS);
  }

  async #watch(onMembers: (addresses: string[]) => void): Promise<void> {
    const noteMembers = () => this.nats.info && onMembers(this.nats.info.connect_urls ?? []);
    noteMembers();
    for await (const status of this.nats.status()) {
      if (status.type === "error") this.onRefusal(status.error);
      if (status.type === "update") noteMembers();
      if (status.type === "staleConnection") this.#end.abort(new Error("it does not answer"));
    }
  }
}

type Work<T> = (connection: Connection) => Promise<T>;
type Server = { address: string; certifiedName: string; hasTls?: boolean };

const hostOf = (address: string) => address.replace(/:\d+$/, "").replace(/^\[|\]$/g, "");

/** The servers of a cluster, taken in turn: those given, and those that a member named. */
export class Bus {
  readonly #given: Server[];
  #discovered: Server[] = [];
  #turn = Math.floor(Math.random() * 1000);

  constructor(private readonly urls: string) {
    const { servers } = busOptions(urls);
    this.#given = servers.map((address) => ({ address, certifiedName: hostOf(address) }));
  }

  get size(): number {
    return this.#given.length + this.#discovered.length;
  }

  /** Does `work` on one connection after another, until it returns or `stop` is aborted. */
  async keepDoing(work: Work<void>, onFault: (error: Error) => void, stop: AbortSignal) {
    while (!stop.aborted) {
      try {
        return await this.#use(work, stop);
      } catch (error) {
        if (!stop.aborted) onFault(error as Error);
      }
      await pause(RETRY_MS / this.size, stop);
    }
  }

  /** Does `work` on the first server that lets it. */
  async useAny<T>(work: Work<T>, tries = this.size): Promise<T> {
    const attempt = this.#use(work, new AbortController().signal);
    return tries > 1 ? attempt.catch(() => this.useAny(work, tries - 1)) : attempt;
  }

  /** Does `work` on the next server. However that ends, nothing is left open. */
  async #use<T>(work: Work<T>, stop: AbortSignal): Promise<T> {
    const server = [...this.#given, ...this.#discovered][this.#turn++ % this.size] as Server;
    const sockets: Socket[] = [];
    const dial: { sockets?: Socket[] } = { sockets };
    let connection: Connection | undefined;
    const hangUp = async () => {
      await connection?.close();
      for (const socket of sockets) socket.destroy();
    };
    stop.addEventListener("abort", hangUp);
    try {
      const nats = await dialling.run(dial, () => this.#connect(server));
      dial.sockets = undefined; // Callbacks inherit this context, and their sockets are their own.
      const hasTls = nats.info?.tls_required;
      connection = new Connection(nats, (addresses) => this.#discover(addresses, server, hasTls));
      stop.throwIfAborted();
      return await work(connection);
    } finally {
      stop.removeEventListener("abort", hangUp);
      await hangUp();
    }
  }

  #connect({ address, certifiedName: host, hasTls }: Server): Promise<NatsConnection> {
    const options = busOptions(this.urls);
    const tls = { ...options.tls, host, servername: isIP(host) ? "" : host };
    return connect({
      ...options,
      servers: address,
      tls: options.tls || hasTls ? tls : undefined,
      name: "rp-dag-client",
      reconnect: false,
      resolve: false, // Node then looks the name up as it does any other.
      timeout: SLOW_MS,
      pingInterval: DEAD_MS / 3,
    });
  }

  #discover(addresses: string[], from: Server, hasTls?: boolean): void {
    const others = addresses.filter((each) => !this.#given.some(({ address }) => address === each));
    this.#discovered = others.map((address) => {
      // Members name each other by address, which a certificate seldom lists.
      const host = hostOf(address);
      return { address, certifiedName: isIP(host) ? from.certifiedName : host, hasTls };
    });
  }
}
