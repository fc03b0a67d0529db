import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { executablesIn } from "../../cli/local/executables.js";
import { checkoutHistory } from "../../source/git/checkout-history.js";
import { Mirror, type MirrorOptions } from "../../source/git/mirror.js";
import { parseRef, parseRemote } from "../../source/git/remote.js";
import { readAllowedSigners } from "../../source/git/signatures.js";
import { mebibyte } from "../../source/git/size-limit.js";
import { serveRepository, TestRepository } from "../support/git.js";
import { removeScratch, scratchDir } from "../support/scratch.js";

let dir: string;
let repository: TestRepository;

beforeEach(() => {
  dir = scratchDir();
  repository = new TestRepository(join(dir, "remote"));
  vi.stubEnv("GIT_CONFIG_GLOBAL", join(dir, "gitconfig"));
});
afterEach(() => removeScratch(dir));

function file(name: string, text: string, mode?: number): string {
  mkdirSync(dirname(join(dir, name)), { recursive: true });
  writeFileSync(join(dir, name), text, { mode });
  return join(dir, name);
}

function mirrorOf(url = repository.url, options: Partial<MirrorOptions> = {}): Mirror {
  const mirror = new Mirror({
    remote: parseRemote(url),
    ref: parseRef("main"),
    maxBytes: mebibyte,
    ...options,
  });
  onTestFinished(() => mirror.close());
  return mirror;
}

/** Fetches, checks out, and lists the checkout. */
async function filesOf(mirror: Mirror): Promise<string[]> {
  await mirror.checkout.switchTo(await mirror.update());
  return readdirSync(mirror.checkout.folder).sort();
}

const read = (mirror: Mirror, path: string) => readFileSync(join(mirror.checkout.folder, path), "utf8");

async function served(login = "ci:correct horse") {
  const server = await serveRepository(repository, login);
  onTestFinished(server.close);
  return server;
}

/** Puts a script first on PATH, and gives the real program's path to it. */
function wrap(program: string, script: (real: string) => string): void {
  file(`bin/${program}`, `#!/bin/sh\n${script(executablesIn(process.env.PATH, program)[0]!)}\n`, 0o755);
  vi.stubEnv("PATH", [join(dir, "bin"), process.env.PATH].join(delimiter));
}

describe("fetching", () => {
  test("the checkout follows the branch, through a force-push too", async () => {
    const mirror = mirrorOf();
    repository.commit({ a: "1", "b/c": "1" });
    expect(await filesOf(mirror)).toEqual(["a", "b"]);
    repository.commit({ a: "2", b: null });
    expect(await filesOf(mirror)).toEqual(["a"]);
    repository.commit({ a: "3" }, "--amend");
    await filesOf(mirror);
    expect(read(mirror, "a")).toBe("3");
  });

  test("a tag never stands in for the branch of its name", async () => {
    const tagged = repository.commit();
    repository.git(["tag", "--message=Tag", "main"]);
    const newest = repository.commit();
    expect(await mirrorOf().update()).toBe(newest);
    for (const ref of ["refs/tags/main", tagged])
      expect(await mirrorOf(repository.url, { ref }).update()).toBe(tagged);
    repository.git(["branch", "--move", "other"]);
    await expect(mirrorOf().update()).rejects.toThrow(`${repository.url} has no branch main`);
  });

  test("what a cleaner of temporary files removed comes back", async () => {
    const mirror = mirrorOf();
    repository.commit({ a: "1", b: "1" });
    await filesOf(mirror);
    const { folder } = mirror.checkout;
    for (const path of ["a", "../git/objects", ".."]) {
      rmSync(join(folder, path), { recursive: true });
      expect(await filesOf(mirror), path).toEqual(["a", "b"]);
    }
    rmSync(`${folder}.index`);
    repository.commit({ b: null });
    expect(await filesOf(mirror)).toEqual(["a"]);
  });
});

test("the lock of a checkout that was killed fails one poll, and no more", async () => {
  const mirror = mirrorOf();
  repository.commit({ a: "1" });
  await filesOf(mirror);
  writeFileSync(`${mirror.checkout.folder}.index.lock`, "");
  await expect(filesOf(mirror)).rejects.toThrow("cannot be checked out");
  expect(await filesOf(mirror)).toEqual(["a"]);
});

describe("ancestry", () => {
  test("a commit is a descendant, an ancestor or unrelated, even of one that was not fetched", async () => {
    const [first, second] = [repository.commit({ a: "1" }), repository.commit({ a: "2" })];
    const mirror = mirrorOf();
    const { relationTo } = mirror.historyOf(await mirror.update());
    expect(await relationTo(first)).toBe("descendant");
    expect(await relationTo(`${second}-dirty`)).toBe("descendant");
    expect(await relationTo(repository.commit({ a: "3" }))).toBe("ancestor");
    repository.git(["checkout", "--quiet", "-b", "ahead"]);
    expect(await relationTo(repository.commit({ a: "4" }))).toBe("ancestor");
    repository.git(["reset", "--hard", first]);
    for (const other of [repository.commit({ a: "5" }), "f".repeat(40), "--all", "main", ""])
      expect(await relationTo(other), other).toBe("unrelated");
  });

  test("a user's checkout has the same answers", async () => {
    const [first, second] = [repository.commit({ "f/a": "1" }), repository.commit({ "f/a": "2" })];
    const third = repository.commit({ "f/a": "3" });
    repository.git(["reset", "--hard", second]);
    file("remote/f/a", "edited");
    const history = (await checkoutHistory([join(repository.folder, "f")], false))!;
    expect(history.revision).toBe(`${second}-dirty`);
    const relations = await Promise.all([first, second, third, "f".repeat(40)].map(history.relationTo));
    expect(relations).toEqual(["descendant", "descendant", "ancestor", "unrelated"]);
    expect(await checkoutHistory([dir], false)).toBeUndefined();
  });

  test("a committed folder that looks like a bare repository is not taken for one", async () => {
    const commit = repository.commit({
      "f/HEAD": "ref: refs/heads/main\n",
      "f/objects/keep": "",
      "f/refs/keep": "",
      "f/config": '[core]\nworktree = .\nrepositoryformatversion = 0\n[remote "origin"]\nurl = planted\n',
    });
    const history = await checkoutHistory([join(repository.folder, "f")], false);
    expect([undefined, commit]).toContain(history?.revision);
    expect(history?.uri).not.toBe("planted");
  });
});

describe("credentials", () => {
  test("a password reaches the server, and no command line, message or helper of the user's", async () => {
    const server = await served();
    const commit = repository.commit();
    file("gitconfig", `[credential]\nhelper = store --file ${join(dir, "stored")}\n`);
    wrap("git", (real) => `echo "$@" >> ${join(dir, "commands")}\nexec ${real} "$@"`);
    vi.stubEnv("GIT_TRACE_CURL", join(dir, "trace"));
    const passwordFile = file("password", "correct horse\n");
    const mirror = mirrorOf(server.url, { credentials: { username: "ci", passwordFile } });
    expect(await mirror.update()).toBe(commit);
    const inUrl = mirrorOf(server.url.replace("//", "//ci:correct%20horse@"));
    expect([await inUrl.update(), inUrl.uri]).toEqual([commit, server.url]);

    server.login = "ci:rotated";
    const refusal = await mirror.update().catch((error) => error);
    expect(refusal).toMatchObject({
      code: "Unavailable",
      message: expect.stringContaining("Authentication"),
    });
    file("password", "rotated");
    expect(await mirror.update()).toBe(commit);

    const commands = readFileSync(join(dir, "commands"), "utf8");
    expect(commands).toContain(server.url);
    expect(commands + refusal.message).not.toMatch(/horse|rotated/);
    expect(["stored", "trace"].filter((name) => existsSync(join(dir, name)))).toEqual([]);
    await expect(mirrorOf(server.url).update()).rejects.toThrow("it asks for a user and a password");
  });

  test("without flags, the user's own credential helper is asked", async () => {
    const server = await served("ci:stored");
    const commit = repository.commit();
    const stored = file("stored", `${new URL(server.url).origin.replace("//", "//ci:stored@")}\n`);
    file("gitconfig", `[credential]\nhelper = store --file ${stored}\n`);
    expect(await mirrorOf(server.url).update()).toBe(commit);
  });

  test("a redirect is not followed, and a closed port gives the same message each time", async () => {
    const server = await served();
    server.failWith = 302;
    await expect(mirrorOf(server.url).update()).rejects.toThrow("redirects are not followed");
    expect(server.requests).toEqual(["/remote/info/refs"]);
    server.close();
    await expect(mirrorOf(server.url).update()).rejects.toThrow(/cannot be fetched: (?!.* ms\b).*connect/);
  });

  test("ssh gets a private copy of the key for as long as it runs, and accepts only the known hosts", async () => {
    const commit = repository.commit();
    // In place of a server: the real ssh says how it would connect, and the remote command runs here.
    wrap("ssh", (real) =>
      [
        `${real} -F /dev/null -G "$@" > ${dir}/settings`,
        `cp -p ssh-key known-hosts ${dir}`,
        `for last; do :; done; exec sh -c "$last"`,
      ].join("\n"),
    );
    const credentials = {
      sshKeyFile: file("mounted-key", "KEY", 0o644),
      knownHostsFile: file("hosts", "HOST"),
    };
    const mirror = mirrorOf(`ssh://git@127.0.0.1${repository.folder}`, { credentials });
    expect(await mirror.update()).toBe(commit);
    expect(readdirSync(dirname(mirror.checkout.folder)).sort()).toEqual(["git", "known-hosts"]);
    expect(readFileSync(join(dir, "settings"), "utf8").split("\n")).toEqual(
      expect.arrayContaining([
        "batchmode yes",
        "stricthostkeychecking true",
        "identitiesonly yes",
        "identityfile ssh-key",
        "userknownhostsfile known-hosts",
        "globalknownhostsfile /dev/null",
      ]),
    );
    expect(execFileSync("ls", ["-l", join(dir, "ssh-key")], { encoding: "utf8" })).toMatch(/^-rw-------/);
    expect(readFileSync(join(dir, "ssh-key"), "utf8")).toBe("KEY\n");
  });
});

describe("an untrusted repository", () => {
  test("only the links that stay inside it can be read, and no submodule is fetched", async () => {
    const server = await served();
    const secret = file("secret", "the follower's own");
    repository.link("inside", "a");
    repository.link("absolute", secret);
    repository.link("folder", dir);
    repository.link("up", "..");
    repository.link("indirect", "up/git/HEAD");
    repository.link("dangling", "nothing");
    repository.submodule("module", server.url);
    repository.commit({ a: "1" });
    file("gitconfig", "[submodule]\nrecurse = true\n[fetch]\nrecurseSubmodules = true\n");
    const mirror = mirrorOf();
    for (const _poll of [1, 2]) {
      await filesOf(mirror);
      expect(read(mirror, "inside")).toBe("1");
      for (const path of ["absolute", "folder/secret", "up/git/HEAD", "indirect", "dangling", "module/a"])
        expect(() => read(mirror, path), path).toThrow("ELOOP");
    }
    expect(server.requests).toEqual([]);

    repository.git(["rm", "--cached", "--quiet", "module"]);
    repository.commit({ folder: null, "folder/secret": "ours", module: null, nothing: "2" });
    expect(await filesOf(mirror)).not.toContain("module");
    expect([read(mirror, "folder/secret"), read(mirror, "dangling")]).toEqual(["ours", "2"]);
    expect(readFileSync(secret, "utf8")).toBe("the follower's own");
  });

  test("no hook, filter or name runs a program, and files are as they were committed", async () => {
    const ran = join(dir, "ran");
    const script = `#!/bin/sh\ntouch ${ran}\ncat\n`;
    for (const hook of ["post-checkout", "reference-transaction", "post-index-change"])
      for (const folder of ["hooks", "remote/hooks"]) file(`${folder}/${hook}`, script, 0o755);
    const program = file("program", script, 0o755);
    file(
      "gitconfig",
      `[core]\nhooksPath = ${dir}/hooks\nfsmonitor = ${program}\n[filter "lfs"]\nsmudge = ${program}\n`,
    );
    repository.commit({ a: "$Id$\n", "--upload-pack=program": "", "-": "" });
    repository.commit({ ".gitattributes": "a filter=lfs ident eol=crlf export-ignore\n" });
    const mirror = mirrorOf();
    expect(await filesOf(mirror)).toEqual(["-", "--upload-pack=program", ".gitattributes", "a", "hooks"]);
    expect(read(mirror, "a")).toBe("$Id$\n");
    expect(existsSync(ran)).toBe(false);
  });

  const blob = (text: string) => repository.git(["hash-object", "-w", "--stdin"], { input: text });
  const tree = (...entries: string[]) => repository.git(["mktree"], { input: `${entries.join("\n")}\n` });
  const publish = (top: string) =>
    repository.git(["update-ref", "refs/heads/main", repository.git(["commit-tree", "-m", "Made", top])]);

  test.each(["..", ".git"])("a folder named %s is refused, and leaves no file behind", async (name) => {
    const leaf = `100644 blob ${blob("planted")}\tplanted`;
    publish(tree(leaf, `040000 tree ${tree(leaf)}\t${name}`));
    const mirror = mirrorOf();
    await expect(filesOf(mirror)).rejects.toThrow("cannot be checked out: invalid path");
    expect(readdirSync(dirname(mirror.checkout.folder))).toEqual(["git"]);
  });

  test("a few trees that expand to a billion files are refused before one is written", async () => {
    let entry = `100644 blob ${blob("")}`;
    for (let depth = 0; depth < 9; depth++)
      entry = `040000 tree ${tree(...Array.from({ length: 10 }, (_, index) => `${entry}\t${index}`))}`;
    publish(entry.slice(-40));
    const mirror = mirrorOf();
    await expect(filesOf(mirror)).rejects.toThrow("the limit is 100,000 files and folders");
    expect(existsSync(mirror.checkout.folder)).toBe(false);
  });

  test.each([
    [2, "listed"],
    [65, "unpacked"],
  ])("a file of %i MiB that packs into little is refused as it is %s", async (size, when) => {
    repository.commit({ zeros: Buffer.alloc(size * mebibyte) });
    const mirror = mirrorOf((await served("a:b")).url.replace("//", "//a:b@"));
    await expect(when === "listed" ? filesOf(mirror) : mirror.update()).rejects.toThrow("the limit is 1 MiB");
    expect(existsSync(mirror.checkout.folder)).toBe(false);
  });

  test("a history past the limit is downloaded once, and accepted again when it is rewritten", async () => {
    const server = await served("a:b");
    const small = repository.commit({ a: "1" });
    const mirror = mirrorOf(server.url.replace("//", "//a:b@"));
    await mirror.update();
    repository.commit({ noise: randomBytes(2 * mebibyte) });
    repository.commit({ noise: null });
    await expect(mirror.update()).rejects.toThrow("the repository is too large");
    server.requests.length = 0;
    await expect(mirror.update()).rejects.toThrow("the repository is too large");
    expect(server.requests.filter((path) => path.endsWith("git-upload-pack"))).toHaveLength(1);
    repository.git(["reset", "--hard", small]);
    expect(await mirror.update()).toBe(small);
  });
});

describe("signatures", () => {
  async function verify(signers: string): Promise<void> {
    const mirror = mirrorOf();
    await mirror.verify(await mirror.update(), await readAllowedSigners(file("signers", signers)));
  }

  /** Keeps the signature, and changes what it covers. */
  function tamper(): void {
    const input = `${repository.git(["cat-file", "commit", "HEAD"]).replace(/Change$/, "Other")}\n`;
    const forged = repository.git(["hash-object", "-t", "commit", "-w", "--stdin"], { input });
    repository.git(["update-ref", "refs/heads/main", forged]);
  }

  test("only a listed SSH key is accepted", async () => {
    const other = readFileSync(repository.signWithNewKey(join(dir, "other")), "utf8");
    const key = readFileSync(repository.signWithNewKey(join(dir, "key")), "utf8");
    const unsigned = repository.commit();
    await expect(verify(key)).rejects.toThrow(`the commit ${unsigned} is refused: it is not signed`);
    repository.commit({}, "-S");
    await verify(key);
    await verify(`# The team\n${other}ann@example.com namespaces="git" ${key}`);
    await expect(verify(other)).rejects.toThrow("its key is not among the allowed signers");
    await expect(verify(`ann valid-before="20200101" ${key}`)).rejects.toThrow("is refused");
    tamper();
    await expect(verify(key)).rejects.toThrow("its signature does not verify");
  });

  test("only a listed GPG key is accepted, whatever the user's own keyring has", async () => {
    const GNUPGHOME = join(dir, "gpg");
    mkdirSync(GNUPGHOME, { mode: 0o700 });
    vi.stubEnv("GNUPGHOME", GNUPGHOME);
    const gpg = (...args: string[]) =>
      execFileSync("gpg", ["--batch", ...args], { stdio: "pipe" }).toString();
    try {
      const [key, other] = ["ann@example.com", "bob@example.com"].map((name) => {
        gpg("--passphrase", "", "--quick-generate-key", name, "ed25519", "sign");
        return gpg("--armor", "--export", name);
      }) as [string, string];
      repository.git(["commit", "--allow-empty", "--message=Change", "-Sann@example.com"], {
        env: { GNUPGHOME },
      });
      const ssh = readFileSync(repository.signWithNewKey(join(dir, "key")), "utf8");
      await verify(other + ssh + key);
      for (const signers of [other, ssh])
        await expect(verify(signers)).rejects.toThrow("its key is not among the allowed signers");
      tamper();
      await expect(verify(key)).rejects.toThrow("its signature does not verify");
    } finally {
      execFileSync("gpgconf", ["--kill", "all"]);
    }
  });

  test.each([
    ["# Nobody yet\n", "has no key"],
    ["\n-----BEGIN OPENSSH PRIVATE KEY-----\n", "signers:2: this is neither"],
  ])("the file %j is refused", async (text, message) => {
    await expect(readAllowedSigners(file("signers", text))).rejects.toThrow(message);
  });
});
