// The latest reply to each read, so that polling something unchanged costs a 304.
// They are held here because the browser's own cache would keep erased text on disk.

/** @import {Reply} from "./api.js" */

const MOST_REPLIES = 200;
const MOST_BYTES = 16_000_000;

export class HeldReplies {
  /** @type {Map<string, Reply>} The least recently used comes first. */
  #byUrl = new Map();
  #bytes = 0;

  /** @param {string} url */
  get = (url) => this.#byUrl.get(url);

  /**
   * @param {string} url
   * @param {Reply} reply
   */
  set(url, reply) {
    this.#delete(url);
    if (!reply.response.headers.has("ETag") || reply.body.byteLength > MOST_BYTES) return;
    this.#byUrl.set(url, reply);
    this.#bytes += reply.body.byteLength;
    for (const oldest of this.#byUrl.keys()) {
      if (this.#byUrl.size <= MOST_REPLIES && this.#bytes <= MOST_BYTES) break;
      this.#delete(oldest);
    }
  }

  /** @param {string} url */
  #delete(url) {
    this.#bytes -= this.#byUrl.get(url)?.body.byteLength ?? 0;
    this.#byUrl.delete(url);
  }
}
