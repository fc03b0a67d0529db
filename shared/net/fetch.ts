import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { messageOf, SpokeworkError } from "../base/errors.js";
import { dialTcp, dialTls } from "./dial.js";
import { withoutBrackets } from "./proxy.js";

export interface FetchLimits {
  /** PEM certificates to trust instead of the system's roots. */
  ca?: string;
  maxBytes?: number;
  /** Returns as soon as the headers are there, without a body. */
  ignoreBody?: boolean;
  /** For the whole exchange, from dialling to the body's last byte. */
  timeoutMs?: number;
}

export interface FetchInit {
  method?: string;
  headers?: RequestInit["headers"];
  body?: RequestInit["body"];
  signal?: AbortSignal;
}

export type Fetch = (url: string, init?: FetchInit) => Promise<Response>;

async function readBody(response: IncomingMessage, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw new Error(`the answer is larger than ${maxBytes} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/**
 * A `fetch` that follows our proxy variables, which Node's own ignores. It follows no redirect. Every failure is
 * `Unavailable`, and names only the URL's origin, because a path may be a secret.
 */
export function boundedFetch({
  ca,
  ignoreBody,
  maxBytes = 1024 * 1024,
  timeoutMs = 10_000,
}: FetchLimits = {}): Fetch {
  async function exchange(url: URL, init: FetchInit, signal: AbortSignal): Promise<Response> {
    // Request encodes the body, and sets its content type. It gets only the origin, as its errors quote the URL.
    const { method = "GET", headers, body } = init;
    const message = new Request(url.origin, { method, headers, body });
    const bytes = Buffer.from(await message.arrayBuffer());
    const secure = url.protocol === "https:";
    const target = { host: withoutBrackets(url.hostname), port: Number(url.port || (secure ? 443 : 80)) };
    const socket = await (secure
      ? dialTls(target, { ca: ca || undefined }, signal)
      : dialTcp(target, signal));
    const sending = request({
      createConnection: () => socket,
      method,
      path: url.pathname + url.search,
      headers: { ...Object.fromEntries(message.headers), host: url.host },
    });
    sending.on("error", () => undefined).end(bytes);
    const [response] = (await once(sending, "response", { signal })) as [IncomingMessage];
    const answer = ignoreBody ? Buffer.alloc(0) : await readBody(response, maxBytes);
    return new Response(answer.length > 0 ? answer : null, {
      status: response.statusCode,
      headers: Object.entries(response.headers).map(([name, value]) => [name, String(value)]),
    });
  }

  return async (address, init = {}) => {
    const url = new URL(address);
    const over = new AbortController();
    const end = (): void => over.abort();
    const timer = setTimeout(() => over.abort(new Error(`no answer within ${timeoutMs / 1000}s`)), timeoutMs);
    init.signal?.addEventListener("abort", end);
    try {
      init.signal?.throwIfAborted();
      return await exchange(url, init, over.signal);
    } catch (error) {
      const cause = init.signal?.aborted ? init.signal.reason : (over.signal.reason ?? error);
      throw new SpokeworkError("Unavailable", `cannot reach ${url.origin}: ${messageOf(cause)}`);
    } finally {
      clearTimeout(timer);
      init.signal?.removeEventListener("abort", end);
      end();
    }
  };
}
