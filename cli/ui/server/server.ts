import { createServer, type ServerResponse } from "node:http";
import { listenOn } from "../../../shared/net/listen.js";
import { apiHandler, apiPrefix, type ViewMethods } from "./api.js";
import { compressed, fileReply, type Reply, textReply } from "./files.js";
import { refusalOf, securityHeaders } from "./request-guard.js";
import { createSession } from "./session.js";

export interface ViewServer {
  /** A link with a new one-time secret. It is in the fragment, which a browser puts in no request. */
  newLink(): URL;
  stop(): Promise<void>;
}

function send(response: ServerResponse, { status, headers, body }: Reply): void {
  response.writeHead(status, headers).end(body);
}

/** Serves the page and its API on loopback. Port 0 takes a free one. */
export async function startViewServer(port: number, methods: ViewMethods): Promise<ViewServer> {
  const session = createSession();
  const api = apiHandler(session, methods);
  const server = createServer(async (request, response) => {
    for (const [name, value] of Object.entries(securityHeaders)) response.setHeader(name, value);
    const refusal = refusalOf(request);
    const { method, headers, url = "" } = request;
    const [path = ""] = url.split("?");
    if (refusal) send(response, textReply(403, refusal));
    else if (path.startsWith(`${apiPrefix}/`)) api(request, response);
    else if (method !== "GET" && method !== "HEAD") {
      send(response.setHeader("allow", "GET, HEAD"), textReply(405, "The page can only be read."));
    } else send(response, await compressed(await fileReply(path), headers["accept-encoding"]));
  });
  const address = await listenOn(server, `127.0.0.1:${port}`);
  return {
    newLink: () => new URL(`http://${address}/#secret=${session.newSecret()}`),
    stop: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
