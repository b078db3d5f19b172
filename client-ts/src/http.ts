/** HTTP to rp-dag: one request, and its answer or its error. */

const DEFAULT_URL = "http://127.0.0.1:8470";

/** A bearer token, or a function that gives the current one before each request. */
export type Token = string | (() => string | Promise<string>);

export interface ServiceOptions {
  /** The service's address. The default is `RP_DAG_URL`, or else `http://127.0.0.1:8470`. */
  url?: string;
  /** The default is `RP_DAG_TOKEN`. */
  token?: Token;
}

/** The service refused a request, or could not be reached, in which case there is no `status`. */
export class ApiError extends Error {
  override name = "ApiError";

  constructor(
    message: string,
    readonly status?: number,
    readonly problem: Record<string, unknown> = {},
  ) {
    super(message);
  }
}

export interface RequestOptions {
  body?: unknown;
  /** The ETag of an earlier answer. If nothing has changed, the status is 304. */
  etag?: string;
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface Answer<T> {
  status: number;
  etag?: string;
  /** An empty object if the answer has no body. */
  body: T;
}

export class Http {
  readonly url: string;
  readonly #token: Token;

  constructor({ url, token }: ServiceOptions = {}) {
    this.url = (url || process.env.RP_DAG_URL || DEFAULT_URL).replace(/\/+$/, "");
    this.#token = token || process.env.RP_DAG_TOKEN || "";
    if (!/^https?:\/\/[^@/]+(\/|$)/i.test(this.url) || !URL.canParse(this.url)) {
      throw new TypeError(`The service's URL must look like ${DEFAULT_URL}, with no password`);
    }
    if (typeof this.#token === "string") checked(this.#token);
  }

  /** The token to use now, or empty text. */
  async token(): Promise<string> {
    return checked(typeof this.#token === "string" ? this.#token : await this.#token());
  }

  /** Rejects only with an `ApiError`. */
  async request<T>(method: string, path: string, options: RequestOptions = {}): Promise<Answer<T>> {
    const { status, ok, etag, text } = await this.#exchange(method, path, options);
    let body: Record<string, unknown> | undefined;
    try {
      body = JSON.parse(text || "{}");
    } catch {
      // A proxy may answer with a page of its own.
    }
    if (!ok && status !== 304) {
      const why = body?.detail ?? body?.title ?? "no reason given";
      throw new ApiError(`${this.url} answered ${status}: ${why}`, status, body ?? {});
    }
    if (!body) throw new ApiError(`${this.url} does not answer like rp-dag`, status);
    return { status, etag, body: body as T };
  }

  async #exchange(method: string, path: string, options: RequestOptions) {
    const stop = new AbortController();
    const abort = () => stop.abort(new Error("it did not answer in time"));
    const timer = setTimeout(abort, options.timeoutMs ?? 10_000).unref();
    options.signal?.addEventListener("abort", abort);
    try {
      const headers = new Headers({ "Content-Type": "application/json" });
      const token = await this.token();
      if (token) headers.set("Authorization", `Bearer ${token}`);
      if (options.etag) headers.set("If-None-Match", options.etag);
      options.signal?.throwIfAborted();
      const response = await fetch(this.url + path, {
        method,
        headers,
        body: options.body === undefined ? undefined : JSON.stringify(options.body),
        redirect: "manual",
        signal: stop.signal,
      });
      const etag = response.headers.get("ETag") ?? undefined;
      return { status: response.status, ok: response.ok, etag, text: await response.text() };
    } catch (error) {
      // `fetch` says only "fetch failed", and gives the reason as its cause.
      const reason = error instanceof Error && error.cause ? error.cause : error;
      throw new ApiError(`Could not reach ${this.url}: ${reason}`);
    } finally {
      clearTimeout(timer);
      options.signal?.removeEventListener("abort", abort);
    }
  }
}

/** `fetch` would quote a bad token in its error. */
function checked(token: string): string {
  const trimmed = token.trim();
  if (/[^\x21-\x7e]/.test(trimmed)) {
    throw new TypeError("The token may hold only printable ASCII, without spaces");
  }
  return trimmed;
}
