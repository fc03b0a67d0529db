import { createHmac } from "node:crypto";
import { createServer, type IncomingMessage } from "node:http";
import { equalInConstantTime } from "../../shared/base/constant-time.js";
import { listenOn } from "../../shared/net/listen.js";

export interface Webhook {
  address: string;
  stop(): void;
}

/** GitHub sends no larger one. */
const maxBodyBytes = 25 * 1024 * 1024;

function isSame(given: string | string[] | undefined, expected: string): boolean {
  return typeof given === "string" && equalInConstantTime(given, expected);
}

async function statusFor(request: IncomingMessage, readSecret: () => Promise<string>): Promise<number> {
  if (request.method !== "POST") return 405;
  if (Number(request.headers["content-length"]) > maxBodyBytes) return 413;
  const secret = await readSecret();
  const hmac = createHmac("sha256", secret);
  let size = 0;
  for await (const chunk of request as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > maxBodyBytes) return 413;
    hmac.update(chunk);
  }
  const signature = hmac.digest("hex");
  const proofs = {
    "x-hub-signature-256": `sha256=${signature}`,
    "x-gitea-signature": signature,
    "x-gitlab-token": secret,
  };
  return Object.entries(proofs).some(([header, proof]) => isSame(request.headers[header], proof)) ? 202 : 401;
}

/**
 * Calls `wake` for each POST that proves the secret as GitHub, Gitea or GitLab does. The body is never parsed, so a
 * webhook can only bring the next poll forward.
 */
export async function startWebhook(
  listen: string,
  readSecret: () => Promise<string>,
  wake: () => void,
): Promise<Webhook> {
  const server = createServer({ requestTimeout: 30_000 }, async (request, response) => {
    const status = await statusFor(request, readSecret).catch(() => 500);
    if (status === 202) wake();
    response.writeHead(status, { connection: "close" }).end();
  });
  server.maxConnections = 256;
  return {
    address: await listenOn(server, listen),
    stop(): void {
      server.close();
      server.closeAllConnections();
    },
  };
}
