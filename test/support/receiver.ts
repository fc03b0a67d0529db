import { createServer, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { text } from "node:stream/consumers";
import { listen } from "./tcp.js";

export interface Received {
  path: string;
  headers: Record<string, string>;
  body: string;
  /** False for a request that `answer` handled. */
  accepted: boolean;
}

/** An HTTP server on loopback that keeps every request. */
export interface Receiver {
  origin: string;
  requests: Received[];
  /** In place of 204, until it is unset. */
  answer?: (response: ServerResponse) => void;
  stop(): void;
}

export async function startReceiver(tls?: { cert: string; key: string }): Promise<Receiver> {
  const server = tls ? createTlsServer(tls) : createServer();
  const receiver: Receiver = {
    origin: `${tls ? "https" : "http"}://127.0.0.1:${await listen(server)}`,
    requests: [],
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
  server.on("request", async (request, response: ServerResponse) => {
    const body = await text(request).catch(() => "");
    const { answer } = receiver;
    const headers = request.headers as Record<string, string>;
    receiver.requests.push({ path: request.url ?? "", headers, body, accepted: !answer });
    if (answer) answer(response);
    else response.writeHead(204).end();
  });
  return receiver;
}
