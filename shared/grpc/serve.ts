import { once } from "node:events";
import type { DescMethod, DescService, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import {
  Metadata,
  type Server,
  type ServerDuplexStream,
  type ServerUnaryCall,
  type StatusObject,
  type sendUnaryData,
} from "@grpc/grpc-js";
import { SpokeworkError } from "../base/errors.js";
import { grpcCodes } from "./codes.js";
import { answerExchange, readExchangeRequest } from "./exchange.js";
import { methodDefinition } from "./method.js";

/**
 * A service's methods. Each receives the request and the context that `Gate.admit` returned. A bidirectional method
 * has no handler: it is an exchange of the service's unary calls.
 */
export type Handlers<S extends DescService, Context> = {
  [Name in keyof S["method"] as S["method"][Name]["methodKind"] extends "bidi_streaming" ? never : Name]: (
    request: MessageShape<S["method"][Name]["input"]>,
    context: Context,
  ) => S["method"][Name]["methodKind"] extends "unary"
    ? Promise<MessageInitShape<S["method"][Name]["output"]>>
    : AsyncIterable<MessageInitShape<S["method"][Name]["output"]>>;
};

/** What the gate sees of a call. An exchange itself has no request. */
export type ServerCall = Pick<ServerUnaryCall<Buffer, object>, "getAuthContext" | "getPeer"> & {
  request?: Uint8Array;
};

type Stream = ServerDuplexStream<Buffer, object>;

/** Hooks around every call, for authentication, authorisation and metrics. */
export interface Gate<Context> {
  /**
   * Throws to refuse, and decodes the request only for a caller that may make it.
   * `ended` aborts with the call; abort it with a SpokeworkError to end a stream.
   */
  admit(method: DescMethod, call: ServerCall, ended: AbortController): Promise<[request: object, Context]>;
  /** Comes before each message of a stream, and throws to end the stream. */
  beforeSend?(call: ServerCall): Promise<void>;
  /** Called once for each call, refused ones too. */
  finished(method: DescMethod, call: ServerCall, error: unknown): void;
}

function statusOf(error: unknown): StatusObject {
  const known =
    error instanceof SpokeworkError
      ? error
      : new SpokeworkError("Internal", "internal error: see the hub's log");
  const metadata = new Metadata();
  metadata.set("spokework-error", known.code);
  // Details travel in a header, and an oversized header resets the stream.
  return { code: grpcCodes[known.code], details: known.message.slice(0, 2000).toWellFormed(), metadata };
}

const callOver = new SpokeworkError("Cancelled", "the call is over");
const noSuchMethod = new SpokeworkError(
  "InvalidArgument",
  "an exchange carries only its service's unary calls",
);

export function serve<S extends DescService, Context>(
  server: Server,
  service: S,
  handlers: Handlers<S, Context>,
  gate: Gate<Context>,
): void {
  const byName = handlers as Record<string, unknown>;
  const unaryMethods = new Map(
    service.methods
      .filter(({ methodKind }) => methodKind === "unary")
      .map((method) => [method.name, { method, encode: methodDefinition(method).responseSerialize }]),
  );

  const handle = (method: DescMethod, [request, context]: [object, Context]): unknown =>
    (byName[method.localName] as (request: object, context: Context) => unknown)(request, context);

  /** Each call that it carries passes the gate as it would on a stream of its own. */
  function exchange(stream: Stream, ended: AbortController): Promise<void> {
    const [authContext, peer] = [stream.getAuthContext(), stream.getPeer()];

    async function answer(message: Buffer): Promise<object> {
      const { method: name, request } = readExchangeRequest(message);
      const { method, encode } = unaryMethods.get(name) ?? {};
      if (!method || !encode) return statusOf(noSuchMethod);
      const call = { request, getAuthContext: () => authContext, getPeer: () => peer };
      let failure: unknown;
      try {
        return { response: encode((await handle(method, await gate.admit(method, call, ended))) as object) };
      } catch (error) {
        failure = error;
        return statusOf(error);
      } finally {
        gate.finished(method, call, failure);
      }
    }
    return answerExchange(stream, answer, ended.signal);
  }

  for (const method of service.methods) {
    const definition = methodDefinition(method);

    async function run(call: Stream, respond?: sendUnaryData<object>): Promise<void> {
      const ended = new AbortController();
      call.once("cancelled", () => ended.abort(callOver));
      let failure: unknown;
      try {
        const admitted = await gate.admit(method, call, ended);
        if (respond) respond(null, (await handle(method, admitted)) as object);
        else {
          if (definition.requestStream) await exchange(call, ended);
          else await pump(handle(method, admitted) as AsyncIterable<object>, call, ended.signal, gate);
          call.end();
        }
      } catch (error) {
        failure = ended.signal.aborted ? ended.signal.reason : error;
        if (respond) respond(statusOf(failure));
        else call.emit("error", statusOf(failure));
      }
      ended.abort(callOver);
      gate.finished(method, call, failure);
    }

    const undecoded = { ...definition, requestDeserialize: (bytes: Buffer) => bytes };
    server.addService({ [method.localName]: undecoded }, { [method.localName]: run });
  }
}

async function pump(
  messages: AsyncIterable<object>,
  call: Stream,
  signal: AbortSignal,
  gate: Gate<unknown>,
): Promise<void> {
  for await (const message of messages) {
    await gate.beforeSend?.(call);
    signal.throwIfAborted();
    if (!call.write(message)) await once(call, "drain", { signal });
  }
  signal.throwIfAborted();
}
