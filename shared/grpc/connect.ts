import {
  create,
  type DescMethod,
  type DescService,
  fromBinary,
  type Message,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import {
  type ChannelInterface,
  Client,
  connectivityState,
  credentials,
  Metadata,
  type ServiceError,
} from "@grpc/grpc-js";
import type { ExchangeResponse } from "../../proto/gen/spokework/v1/agent_pb.js";
import { SpokeworkError } from "../base/errors.js";
import { formatAddress } from "../net/address.js";
import { type HttpProxy, proxyFor, withoutBrackets } from "../net/proxy.js";
import { limits } from "../work/limits.js";
import { closingAbandonedDials } from "./abandoned-dials.js";
import { errorCodeOf } from "./codes.js";
import { createExchange } from "./exchange.js";
import { methodDefinition } from "./method.js";

export interface Endpoint {
  /** host:port */
  address: string;
  /** PEM, like `cert` and `key`. */
  ca: string;
  cert?: string;
  key?: string;
}

const defaultTimeoutMs = 60_000;

export interface CallOptions {
  signal?: AbortSignal;
  /** For a unary call the default is 60 s; a stream has none. */
  timeoutMs?: number;
}

export type Stub<S extends DescService> = {
  [Name in keyof S["method"]]: (
    request: MessageInitShape<S["method"][Name]["input"]>,
    options?: CallOptions,
  ) => S["method"][Name]["methodKind"] extends "unary"
    ? Promise<MessageShape<S["method"][Name]["output"]>>
    : AsyncIterable<MessageShape<S["method"][Name]["output"]>>;
};

export interface Connection {
  stub<S extends DescService>(service: S): Stub<S>;
  /** A stub whose unary calls travel in an exchange. They all end with this signal, and with no other. */
  exchangeStub<S extends DescService>(service: S, exchange: DescMethod, signal: AbortSignal): Stub<S>;
  close(): void;
}

/**
 * The DNS name in every hub's certificate. Clients check this name and not the address that they dial, which
 * is safe because the CA is the hub's own.
 */
export const hubServerName = "hub.spokework.internal";

/**
 * The connection was neither refused nor answered. The client does not retry this, as each attempt takes the
 * full timeout.
 */
export class SilentHubError extends SpokeworkError {
  constructor(address: string, dialMs: number) {
    super("Unavailable", `cannot reach the hub at ${address}: no answer within ${dialMs / 1000}s`);
  }
}

/** HTTP/2's default of 64 KiB carries 0.4 MB/s at a round trip of 150 ms. */
export const flowControlBytes = 2 * 1024 * 1024;

function proxyOf({ address }: Endpoint): HttpProxy | undefined {
  const [, host = address, port = 443] = /^(.*):(\d+)$/.exec(address) ?? [];
  return proxyFor({ host: withoutBrackets(host), port: Number(port) });
}

function dial(endpoint: Endpoint, proxy: HttpProxy | undefined): Client {
  const pem = (text?: string): Buffer | null => (text ? Buffer.from(text) : null);
  const tls = credentials.createSsl(pem(endpoint.ca), pem(endpoint.key), pem(endpoint.cert), {
    checkServerIdentity: (_host, certificate) =>
      certificate.subjectaltname?.split(", ").includes(`DNS:${hubServerName}`)
        ? undefined
        : new Error("the server's certificate is not a hub's"),
  });
  return new Client(proxy ? `dns:${formatAddress(proxy)}` : endpoint.address, closingAbandonedDials(tls), {
    "grpc-node.flow_control_window": flowControlBytes,
    "grpc.max_receive_message_length": limits.messageBytes,
    "grpc.keepalive_time_ms": 10_000,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.initial_reconnect_backoff_ms": 200,
    "grpc.max_reconnect_backoff_ms": 3000,
    "grpc.use_local_subchannel_pool": 1,
    "grpc.enable_channelz": 0,
    "grpc.service_config_disable_resolution": 1,
    // By itself, grpc-js ignores HTTPS_PROXY in capitals, and sends even loopback through https_proxy.
    "grpc.enable_http_proxy": 0,
    ...(proxy && {
      "grpc.http_connect_target": `dns:${endpoint.address}`,
      "grpc.default_authority": endpoint.address,
      ...(proxy.credentials && { "grpc.http_connect_creds": proxy.credentials }),
    }),
    // SNI may not hold an IP address.
    ...(/^(\[|[\d.]+:)/.test(endpoint.address) && { "grpc.ssl_target_name_override": hubServerName }),
  });
}

/**
 * A TLS channel to a hub. It dials on first use, and every failure is a SpokeworkError.
 * Left to itself, grpc-js would wait for a handshake for ever. Each response passes through `received`.
 */
export function connect(
  endpoint: Endpoint,
  dialMs = 10_000,
  received = (response: object): object => response,
): Connection {
  const proxy = proxyOf(endpoint);
  const route = proxy ? `${endpoint.address} through the proxy at ${formatAddress(proxy)}` : endpoint.address;
  let client = dial(endpoint, proxy);
  let dialling: NodeJS.Timeout | undefined;
  let closed = false;

  function awaitReady(channel: ChannelInterface): void {
    const state = channel.getConnectivityState(false);
    if (state === connectivityState.SHUTDOWN) return;
    if (state !== connectivityState.READY)
      channel.watchConnectivityState(state, Number.POSITIVE_INFINITY, () => awaitReady(channel));
    else {
      clearTimeout(dialling);
      dialling = undefined;
    }
  }

  /**
   * Closes a channel that is not ready within `dialMs`, which fails the calls that wait for it, and opens a
   * new one.
   */
  function limitDial(): void {
    const channel = client.getChannel();
    if (dialling || closed || channel.getConnectivityState(false) === connectivityState.READY) return;
    dialling = setTimeout(() => {
      dialling = undefined;
      client.close();
      client = dial(endpoint, proxy);
    }, dialMs).unref();
    awaitReady(channel);
  }

  function failure(error: ServiceError): SpokeworkError {
    if (!closed && error.details?.startsWith("Channel closed")) return new SilentHubError(route, dialMs);
    const code = errorCodeOf(error.code);
    const fromHub = error.metadata?.get("spokework-error").length > 0;
    if (fromHub || (code !== "Unavailable" && code !== "DeadlineExceeded")) {
      return new SpokeworkError(code, error.details);
    }
    const cause = error.details
      .replace(/^No connection established\. Last error: (Error: )?/, "")
      .replace(/^Deadline exceeded after ([\d.]+s).*/s, "no answer within $1")
      .replace(/\.? Resolution note:.*$/s, "")
      .replace(/^undefined\b.*/s, "the proxy cannot be reached, or refuses the connection")
      .replace(/\s+/g, " ");
    return new SpokeworkError(code, `cannot reach the hub at ${route}: ${cause}`);
  }

  function caller(method: DescMethod): unknown {
    const { path, requestSerialize: encode, responseDeserialize } = methodDefinition(method);
    const decode = (bytes: Buffer): object => received(responseDeserialize(bytes));

    function unary(
      request: object,
      { signal, timeoutMs = defaultTimeoutMs }: CallOptions = {},
    ): Promise<unknown> {
      return new Promise((resolve, reject) => {
        const cancel = (): void => call.cancel();
        limitDial();
        const options = { deadline: Date.now() + timeoutMs };
        const call = client.makeUnaryRequest(path, encode, decode, request, options, (error, response) => {
          signal?.removeEventListener("abort", cancel);
          if (error) reject(failure(error));
          else resolve(response);
        });
        if (signal?.aborted) cancel();
        else signal?.addEventListener("abort", cancel);
      });
    }

    async function* stream(request: object, { signal, timeoutMs }: CallOptions = {}): AsyncIterable<unknown> {
      const options = timeoutMs === undefined ? {} : { deadline: Date.now() + timeoutMs };
      limitDial();
      const call = client.makeServerStreamRequest(path, encode, decode, request, new Metadata(), options);
      const cancel = (): void => call.cancel();
      // Cancelling emits an error after the loop below has stopped listening.
      call.on("error", () => undefined);
      if (signal?.aborted) cancel();
      else signal?.addEventListener("abort", cancel);
      try {
        yield* call;
      } catch (error) {
        throw failure(error as ServiceError);
      } finally {
        signal?.removeEventListener("abort", cancel);
        cancel();
      }
    }

    return method.methodKind === "unary" ? unary : stream;
  }

  function exchangeCallers(carrier: DescMethod, signal: AbortSignal): (method: DescMethod) => unknown {
    const { path, requestSerialize, responseDeserialize } = methodDefinition(carrier);
    const decode = responseDeserialize as (bytes: Buffer) => ExchangeResponse;
    const exchange = createExchange({
      open: () => client.makeBidiStreamRequest(path, requestSerialize, decode),
      timedOut: (ms) =>
        new SpokeworkError(
          "DeadlineExceeded",
          `cannot reach the hub at ${route}: no answer within ${Math.round(ms / 1000)}s`,
        ),
      failure,
      signal,
    });
    return (method) => {
      if (method.methodKind !== "unary") return caller(method);
      return async (request: object, { timeoutMs = defaultTimeoutMs }: CallOptions = {}) => {
        const encoded = toBinary(method.input, create(method.input, request as Message));
        return received(fromBinary(method.output, await exchange(method, encoded, timeoutMs)));
      };
    };
  }

  const stubOf = <S extends DescService>(service: S, callerOf: (method: DescMethod) => unknown): Stub<S> =>
    Object.fromEntries(service.methods.map((method) => [method.localName, callerOf(method)])) as Stub<S>;

  return {
    stub: (service) => stubOf(service, caller),
    exchangeStub: (service, exchange, signal) => stubOf(service, exchangeCallers(exchange, signal)),
    close() {
      closed = true;
      clearTimeout(dialling);
      client.close();
    },
  };
}
