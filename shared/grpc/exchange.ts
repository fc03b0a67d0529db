import { type DescMethod, fromBinary } from "@bufbuild/protobuf";
import type { ClientDuplexStream, ServerDuplexStream, ServiceError } from "@grpc/grpc-js";
import {
  type ExchangeRequest,
  ExchangeRequestSchema,
  type ExchangeResponse,
} from "../../proto/gen/spokework/v1/agent_pb.js";
import { SpokeworkError } from "../base/errors.js";
import { errorCodeOf } from "./codes.js";

// An exchange is a bidirectional stream that carries unary calls of its service, one at a time. Opening and closing
// an HTTP/2 stream costs both ends more than a heartbeat or a small report does.

/** Makes one call, and resolves with its encoded response. */
export type Exchange = (method: DescMethod, request: Uint8Array, timeoutMs: number) => Promise<Uint8Array>;

interface ExchangeParts {
  open(): ClientDuplexStream<object, ExchangeResponse>;
  failure(error: ServiceError): SpokeworkError;
  timedOut(timeoutMs: number): SpokeworkError;
  /** Cancels every call, and closes the streams. */
  signal: AbortSignal;
}

interface OpenStream {
  stream: ClientDuplexStream<object, ExchangeResponse>;
  /** Present while a call waits for its response. */
  settle?: (outcome: ExchangeResponse | SpokeworkError) => void;
}

/** A call that finds no idle stream opens another, so calls never wait for each other. One idle stream is kept. */
export function createExchange({ open, failure, timedOut, signal }: ExchangeParts): Exchange {
  const streams = new Set<OpenStream>();
  let idle: OpenStream | undefined;

  function drop(opened: OpenStream, cause: SpokeworkError): void {
    if (!streams.delete(opened)) return;
    if (idle === opened) idle = undefined;
    opened.stream.cancel();
    opened.settle?.(cause);
  }

  function openStream(): OpenStream {
    const opened: OpenStream = { stream: open() };
    streams.add(opened);
    opened.stream
      .on("data", (response: ExchangeResponse) => opened.settle?.(response))
      .on("error", (error: ServiceError) => drop(opened, failure(error)))
      // This comes after the error, if there is one.
      .on("status", () => drop(opened, new SpokeworkError("Unavailable", "the hub has ended the stream")));
    return opened;
  }

  signal.addEventListener("abort", () => {
    for (const opened of streams) drop(opened, new SpokeworkError("Cancelled", "the call is cancelled"));
  });

  return async (method, request, timeoutMs) => {
    signal.throwIfAborted();
    const opened = idle ?? openStream();
    idle = undefined;
    const timer = setTimeout(() => drop(opened, timedOut(timeoutMs)), timeoutMs);
    const outcome = await new Promise<ExchangeResponse | SpokeworkError>((settle) => {
      opened.settle = settle;
      opened.stream.write({ method: method.name, request });
    });
    clearTimeout(timer);
    opened.settle = undefined;
    if (outcome instanceof SpokeworkError) throw outcome;
    if (streams.has(opened)) {
      if (idle) opened.stream.end();
      else idle = opened;
    }
    if (outcome.code !== 0) throw new SpokeworkError(errorCodeOf(outcome.code), outcome.details);
    return outcome.response;
  };
}

export function readExchangeRequest(message: Uint8Array): ExchangeRequest {
  try {
    // Unknown fields are not kept, because each would take far more memory than its bytes.
    return fromBinary(ExchangeRequestSchema, message, { readUnknownFields: false });
  } catch {
    throw new SpokeworkError("InvalidArgument", "the request is not a valid protobuf message");
  }
}

/**
 * The server's end: answers each message before it reads the next. Resolves when the client has no more, and
 * rejects when the signal aborts, but lets the call in progress finish first.
 */
export function answerExchange(
  stream: ServerDuplexStream<Buffer, object>,
  answer: (message: Buffer) => Promise<object>,
  signal: AbortSignal,
): Promise<void> {
  let answering: Promise<unknown> = Promise.resolve();
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener("abort", () => void answering.then(() => reject(signal.reason)));
    stream.on("end", () => void answering.then(() => resolve()));
    stream.on("data", (message: Buffer) => {
      stream.pause();
      if (signal.aborted) return;
      answering = answer(message).then((response) => stream.write(response, () => stream.resume()), reject);
    });
  });
}
