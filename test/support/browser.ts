import axe from "axe-core";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { executablesIn } from "../../cli/local/executables.js";
import { type Installation, type RunningCommand, startCommand } from "./running-command.js";

export interface RunningUi extends RunningCommand {
  /** Such as http://127.0.0.1:41234. */
  origin: string;
  /** The one that it printed at its start. */
  firstLink: string;
  /** Presses Enter. The link before stops working, so open one link at a time. */
  newLink(): Promise<string>;
}

export const linkPattern = /^http:\/\/127\.0\.0\.1:\d+\/#secret=[\w-]+(?=\n)/m;

/** Waits for the link of a command that has just been started. */
export async function servingUi(command: RunningCommand): Promise<RunningUi> {
  const firstLink = await command.prints(linkPattern);
  function newLink(): Promise<string> {
    command.pressEnter();
    return command.prints(linkPattern);
  }
  return { ...command, origin: new URL(firstLink).origin, firstLink, newLink };
}

/** Runs `spokework ui` with a client config's path. */
export function startUi(
  config: string,
  args: string[] = [],
  installation?: Installation,
): Promise<RunningUi> {
  return servingUi(startCommand(["ui", "--no-open", "--config", config, ...args], {}, installation));
}

/** A headless Chromium that can reach nothing but loopback. Share one among a file's tests, and close it. */
export function launchBrowser(): Promise<Browser> {
  const [executablePath] = ["chromium", "chromium-browser"].flatMap((name) =>
    executablesIn(process.env.PATH, name),
  );
  if (!executablePath) {
    throw new Error("The web view's tests need chromium on PATH. On Debian: sudo apt-get install chromium");
  }
  return chromium.launch({
    executablePath,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    ],
  });
}

export interface OpenView {
  page: Page;
  /** Loads a path of the view, such as /works/edge-1/web, as from the address bar. */
  goto(path: string): Promise<void>;
  /** Accepts console errors that match. Chromium logs one for each refused call, such as "status of 409". */
  allowErrors(pattern: RegExp): void;
  /** Throws if any tab logged an error, broke the content security policy or asked another origin. */
  close(): Promise<void>;
}

/** Opens a path with a new secret, in a profile of its own, and resolves once the page has exchanged the secret. */
export async function openView(
  browser: Browser,
  ui: Pick<RunningUi, "origin" | "newLink">,
  { path = "/", ...options }: BrowserContextOptions & { path?: string } = {},
): Promise<OpenView> {
  const context = await browser.newContext({ baseURL: ui.origin, ...options });
  context.setDefaultTimeout(60_000);
  const consoleErrors: string[] = [];
  const faults: string[] = [];
  const allowed: RegExp[] = [];
  context.on("console", (message) => {
    if (message.type() === "error") consoleErrors.push(`${message.text()} (${message.location().url})`);
  });
  context.on("weberror", (thrown) => faults.push(`uncaught: ${thrown.error().stack}`));
  context.on("request", (request) => {
    if (new URL(request.url()).origin !== ui.origin)
      faults.push(`request to another origin: ${request.url()}`);
  });
  await context.exposeFunction("reportViolation", (what: string) => faults.push(`policy violation: ${what}`));
  await context.addInitScript(
    'addEventListener("securitypolicyviolation", (event) => reportViolation(event.violatedDirective + " " + event.blockedURI))',
  );
  const page = await context.newPage();
  await page.goto(path + new URL(await ui.newLink()).hash);
  await page.getByRole("heading", { level: 1 }).waitFor();
  return {
    page,
    goto: async (path) => void (await page.goto(path)),
    allowErrors: (pattern) => void allowed.push(pattern),
    async close() {
      await context.close();
      const problems = [
        ...faults,
        ...consoleErrors.filter((text) => !allowed.some((each) => each.test(text))),
      ];
      if (problems.length > 0) throw new Error(`The page had problems:\n${problems.join("\n")}`);
    },
  };
}

async function axeFindings(page: Page, options: axe.RunOptions = {}): Promise<string[]> {
  const run = `axe.run(${JSON.stringify({ resultTypes: ["violations"], ...options })}).then((all) => all.violations)`;
  return (await page.evaluate<axe.Result[]>(run))
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html}\n${failureSummary}`));
}

/** Throws on axe-core's serious and critical findings, in light and in dark. */
export async function checkAccessibility(page: Page): Promise<void> {
  // The debugger loads it, so the page's policy stays on.
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  await page.emulateMedia({ colorScheme: "dark" });
  // Only the colours differ between the two.
  const dark = await axeFindings(page, { runOnly: ["color-contrast", "link-in-text-block"] });
  await page.emulateMedia({ colorScheme: "light" });
  const findings = [...(await axeFindings(page)), ...dark.map((finding) => `in dark, ${finding}`)];
  if (findings.length > 0) throw new Error(`axe-core's findings at ${page.url()}:\n${findings.join("\n")}`);
}
