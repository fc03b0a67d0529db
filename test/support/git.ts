import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename, dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

/** A file's text, a value to write as JSON, or null to remove the file or folder. */
export type Files = Record<string, string | Buffer | object | null>;

const gitEnv = {
  PATH: process.env.PATH,
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_AUTHOR_NAME: "test",
  GIT_AUTHOR_EMAIL: "test@example.com",
  GIT_COMMITTER_NAME: "test",
  GIT_COMMITTER_EMAIL: "test@example.com",
};

/** A repository with the branch `main`, which serves as the remote itself: a commit to it is a push. */
export class TestRepository {
  readonly url: string;

  constructor(readonly folder: string) {
    this.url = pathToFileURL(folder).href;
    mkdirSync(folder, { recursive: true });
    this.git(["init", "--quiet", "--initial-branch=main"]);
  }

  git(args: string[], options: { input?: string; env?: NodeJS.ProcessEnv } = {}): string {
    const env = { ...gitEnv, ...options.env };
    return execFileSync("git", args, {
      ...options,
      cwd: this.folder,
      env,
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  }

  head(): string {
    return this.git(["rev-parse", "HEAD"]);
  }

  link(path: string, target: string): void {
    mkdirSync(dirname(join(this.folder, path)), { recursive: true });
    symlinkSync(target, join(this.folder, path));
  }

  /** Puts a submodule at the path, without cloning it. */
  submodule(path: string, url: string): void {
    mkdirSync(join(this.folder, path), { recursive: true });
    this.git(["update-index", "--add", "--cacheinfo", `160000,${"1".repeat(40)},${path}`]);
    writeFileSync(join(this.folder, ".gitmodules"), `[submodule "a"]\npath = ${path}\nurl = ${url}\n`);
  }

  commit(files: Files = {}, ...flags: string[]): string {
    for (const [name, content] of Object.entries(files)) {
      const path = join(this.folder, name);
      if (content === null) rmSync(path, { recursive: true });
      else {
        mkdirSync(dirname(path), { recursive: true });
        const isText = typeof content === "string" || Buffer.isBuffer(content);
        writeFileSync(path, isText ? content : JSON.stringify(content));
      }
    }
    this.git(["add", "--all"]);
    this.git(["commit", "--quiet", "--allow-empty", "--message=Change", ...flags]);
    return this.head();
  }

  /** Makes an SSH key with which `commit(files, "-S")` signs from now on, and gives its public file. */
  signWithNewKey(keyFile: string): string {
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", keyFile]);
    this.git(["config", "gpg.format", "ssh"]);
    this.git(["config", "user.signingKey", keyFile]);
    return `${keyFile}.pub`;
  }
}

export interface GitServer {
  url: string;
  /** The path of each request. */
  requests: string[];
  /** `user:password`. */
  login: string;
  /** Runs before each request that has the password is served. */
  before?(): unknown;
  /** Answers everything with this status, and a redirect to the same server. */
  failWith?: number;
  close(): void;
}

/** Serves a repository over HTTP on loopback, with git's own CGI program behind a password. */
export async function serveRepository({ folder }: TestRepository, login: string): Promise<GitServer> {
  const server = createServer(async (request, response) => {
    const { pathname, search } = new URL(request.url!, "http://localhost");
    const { headers } = request;
    self.requests.push(pathname);
    if (self.failWith) return response.writeHead(self.failWith, { location: "/elsewhere" }).end();
    if (headers.authorization !== `Basic ${Buffer.from(self.login).toString("base64")}`)
      return response.writeHead(401, { "www-authenticate": "Basic" }).end();
    await self.before?.();
    const env = {
      ...gitEnv,
      GIT_PROJECT_ROOT: dirname(folder),
      GIT_HTTP_EXPORT_ALL: "1",
      PATH_INFO: pathname,
      QUERY_STRING: search.slice(1),
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: headers["content-type"],
      HTTP_CONTENT_ENCODING: headers["content-encoding"],
      GIT_PROTOCOL: headers["git-protocol"] as string,
    };
    const backend = spawn("git", ["http-backend"], {
      env,
      stdio: ["pipe", "pipe", "ignore"],
      timeout: 30_000,
    });
    request.pipe(backend.stdin).on("error", () => undefined);
    const output = await buffer(backend.stdout);
    const end = output.indexOf("\r\n\r\n");
    const lines = output.toString("latin1", 0, end).split("\r\n");
    const { Status = "200", ...fields } = Object.fromEntries(lines.map((line) => line.split(": ")));
    return response.writeHead(Number.parseInt(Status, 10), fields).end(output.subarray(end + 4));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const self: GitServer = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/${basename(folder)}`,
    requests: [],
    login,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
  return self;
}
