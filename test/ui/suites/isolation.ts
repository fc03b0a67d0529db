import { createServer } from "node:http";
import type { Page } from "playwright-core";
import { describe, expect, onTestFinished, test } from "vitest";
import { configMap, secret } from "../../../cli/demo/manifests.js";
import { listenOn } from "../../../shared/net/listen.js";
import { openView } from "../../support/browser.js";
import { dialLoopback, startTcpServer } from "../../support/tcp.js";
import { browser, client, deliver, demo, open } from "../demo.js";
import { ask, button, isLive, main, reads, region, section } from "../page.js";

describe("the page", () => {
  test("is compressed, and only its assets are cached", async () => {
    const index = await fetch(`${demo.origin}/works/eu-west/app.js`);
    const script = await fetch(demo.origin + /src="(\/assets\/[^"]+\.js)"/.exec(await index.text())![1]);
    expect(Object.fromEntries(index.headers)).toMatchObject({ "cache-control": "no-store" });
    expect(Object.fromEntries(script.headers)).toMatchObject({
      "content-encoding": "gzip",
      "content-type": expect.stringContaining("javascript"),
      "cache-control": expect.stringContaining("immutable"),
    });
    expect(await script.text()).toContain("Skip to the content");
  });

  test("keeps markup in a name, a label, a message, a diff and an address as text", async () => {
    const markup = "<img src=x onerror=alert(1)>";
    const rbac = {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name: markup },
    };
    const labelled = {
      ...configMap("markup", { value: markup }),
      metadata: { name: "markup", labels: { a: markup } },
    };
    const work = await deliver("markup", "plain");
    await client.apply({ ...work, manifests: [rbac, labelled] });
    const { page, goto } = await open("/works/eu-west/markup");
    async function staysText(...places: Parameters<typeof reads>[]): Promise<void> {
      for (const place of places) await reads(...place);
      // The logo is the only image.
      expect(await page.locator("img").count()).toBe(1);
    }
    await staysText(
      [region(page, "Objects"), `ClusterRole ${markup}`],
      [region(page, "Diagnosis"), `Invalid value: "${markup}"`],
      [region(page, "Diff"), `value: ${markup}`, `a: ${markup}`],
    );
    const dialog = await ask(page, "Roll back to 1");
    await staysText([dialog, `ClusterRole ${markup}`]);
    await button(dialog, "Cancel").click();
    await section(page, "Fleet").click();
    await staysText([region(page, "Failures"), markup]);

    await client.pause(work, { reason: markup });
    await goto("/activity?log=audit&name=markup");
    await staysText([region(page, "Audit log"), markup]);
    await goto(`/works?label=${encodeURIComponent(markup)}`);
    await staysText([main(page), `Label: ${markup}`]);
    await goto(`/rollouts/${encodeURIComponent(markup)}`);
    await staysText([page.getByRole("heading", { level: 1 }), markup]);
  });

  test("would run no markup even if its code let some in", async () => {
    const { page, close } = await openView(browser, demo);
    await expect(page.evaluate('document.body.innerHTML = "<b>"')).rejects.toThrow("TrustedHTML");
    await expect(page.addStyleTag({ content: "body { display: none }" })).rejects.toThrow("style-src");
    await expect(close()).rejects.toThrow("policy violation");
  });

  test("is sent no Secret's value", async () => {
    const values = ["first-hunter2", "second-hunter2", "refused-hunter2"];
    const content = (value: string, index: number) => [
      secret("vault", { password: value }),
      configMap("vault", { control: `visible-${index}` }),
    ];
    for (const [index, value] of values.slice(0, 2).entries()) {
      await deliver("vault", "", { manifests: content(value, index) });
    }
    // The API server refuses this one, so there is an error about it.
    const refused = { ...secret("vault-tls", { "bad key": values[2]! }), type: "kubernetes.io/tls" };
    await client.apply({
      cluster: "eu-west",
      name: "vault",
      manifests: [...content(values[1]!, 1), refused],
    });
    const spec = { clusterSelector: { matchLabels: { ring: "canary" } } };
    for (const [index, value] of values.slice(0, 2).entries()) {
      await client.workSets.apply({ name: "vaults", manifests: content(value, index), spec });
    }

    // A relay sees streams too, whose bodies the browser does not give to a test.
    let sent = "";
    const relay = await startTcpServer((socket) => {
      const upstream = dialLoopback(Number(new URL(demo.origin).port));
      upstream.on("data", (chunk) => {
        sent += chunk;
      });
      for (const end of [socket, upstream]) end.on("error", () => undefined);
      socket
        .on("close", () => upstream.destroy())
        .pipe(upstream)
        .pipe(socket);
    });
    onTestFinished(relay.stop);
    const ui = { ...demo, origin: `http://${relay.address}` };
    const { page, goto } = await open("/", { ui });
    for (const path of ["/works/eu-west/vault?from=1&to=3", "/rollouts/vaults"]) {
      await goto(path);
      await reads(region(page, "Diff"), "visible-1", "Secret values are hidden");
      await reads(await ask(page, "Roll back to 1"), "Puts back the Secret values");
    }
    for (const path of ["/works?text=vault", "/activity?name=vault", "/activity?log=audit&name=vault"]) {
      await goto(path);
      await isLive(page);
    }
    await goto("/works/eu-west/vault");
    await reads(region(page, "Diagnosis"), "vault-tls");

    for (const control of ["visible-0", "bad key"]) expect(sent.includes(control), control).toBe(true);
    const forms = values.flatMap((value) => [value, Buffer.from(value).toString("base64")]);
    expect(forms.filter((form) => sent.includes(form))).toEqual([]);
  });
});

describe("a page of another origin", () => {
  test("can neither read nor act, not even with the token", async () => {
    const work = await deliver("guarded", "1");
    const { uid, generation } = await client.get(work);
    const server = createServer((_, response) =>
      response.setHeader("content-type", "text/html").end("<p>other"),
    );
    const address = await listenOn(server, "127.0.0.1:0");
    onTestFinished(() => void server.close());
    const context = await browser.newContext();
    onTestFinished(() => context.close());
    const [own, other] = [await context.newPage(), await context.newPage()];
    await own.goto(await demo.newLink());
    await isLive(own);
    await other.goto(`http://${address}`);

    const [token] = await own.evaluate<string[]>("Object.values(localStorage)");
    expect(await other.evaluate("localStorage.length + document.cookie.length")).toBe(0);
    const call = (page: Page, method: string, request: object, mode: "cors" | "no-cors" = "cors") =>
      page.evaluate(
        ([url, init]) =>
          fetch(url, init).then(
            ({ status }) => status,
            () => "blocked",
          ),
        [
          `${demo.origin}/api/spokework.ui.v1.ViewService/${method}`,
          {
            method: "POST",
            mode,
            headers: { "content-type": "application/json", authorization: `Bearer ${token}` },
            body: JSON.stringify(request),
          },
        ] as const,
      );
    const read = { subject: work, from: 1, to: 1 };
    const pause = { action: { verb: "VERB_PAUSE", subject: work, uid, generation } };
    for (const mode of ["cors", "no-cors"] as const) {
      expect(await call(other, "DiffGenerations", read, mode)).toBe("blocked");
      expect(await call(other, "RunAction", pause, mode)).toBe("blocked");
    }
    await other.setContent(`<iframe src="${demo.origin}/works/eu-west/guarded"></iframe>`);
    expect(await other.frames()[1]!.title()).not.toContain("Spokework");
    expect((await client.get(work)).pause).toBeUndefined();

    // The same calls work from the view's own page.
    expect([await call(own, "DiffGenerations", read), await call(own, "RunAction", pause)]).toEqual([
      200, 200,
    ]);
    expect((await client.get(work)).pause).toBeDefined();
  });
});
