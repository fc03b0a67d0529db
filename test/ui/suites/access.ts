import { describe, expect, test } from "vitest";
import { client, credential, deliver, open, uiWith } from "../demo.js";
import { act, button, checkLayout, isLive, lists, main, reads, region, section } from "../page.js";

const anyAction = /^(Pause|Resume|Sync|Force conflicts|Promote|Roll back)/;

function addTeam(name: string, matchLabels: Record<string, string>): Promise<unknown> {
  return client.teams.apply({ name, spec: { clusterSelector: { matchLabels }, namespaces: [name] } });
}

describe("a credential", () => {
  test("of a viewer sees the diagnosis and its commands, but no action and no audit log", async () => {
    const ui = await uiWith(await credential("vera", "--role", "viewer"));
    const { page, goto } = await open("/works/us-east/gateway", { ui });
    await reads(region(page, "Diagnosis"), "kubectl-set", "--force-conflicts");
    await reads(page.getByRole("banner"), "vera (viewer)");
    expect(await button(page, anyAction).count()).toBe(0);
    for (const path of ["/works/eu-west/orders", "/works/eu-west/billing", "/rollouts/catalog"]) {
      await goto(path);
      await region(page, "History").waitFor();
      expect(await button(page, anyAction).count(), path).toBe(0);
    }
    await goto("/activity?log=audit");
    await reads(page.getByRole("alert"), "Not allowed");
  });

  test("of a team's member sees and changes only the team's", async () => {
    const teams = ["payments", "growth"];
    for (const team of teams) {
      await addTeam(team, { region: "eu", tier: "cloud" });
      await deliver(`${team}-api`, "1", { spec: { team, defaultNamespace: team, createNamespace: true } });
    }
    const admin = await open("/works?text=-api");
    await button(admin.page, "growth 1").click();
    await lists(region(admin.page, "Matches"), ["growth-api"]);
    expect(admin.page.url()).toContain("team=growth");

    const ui = await uiWith(await credential("pat", "--role", "editor", "--team", "payments"));
    const { page, goto } = await open("/works/eu-west/payments-api", { ui });
    await reads(page.getByRole("banner"), "pat (editor of payments)");
    await act(page, "Sync", ["Sync work payments-api on eu-west?"], "sync requested");
    await section(page, "Works").click();
    await lists(region(page, "Matches"), ["payments-api"]);

    for (const path of ["/", "/works", "/clusters", "/clusters/eu-west", "/apply-sets", "/activity"]) {
      await goto(path);
      await isLive(page);
      expect(await main(page).ariaSnapshot(), path).not.toMatch(/growth|checkout|orders|settings|us-east/);
    }
    for (const path of ["/works/eu-west/growth-api", "/rollouts/checkout"]) {
      await goto(path);
      await reads(page.getByRole("alert"), "Not found");
    }
  });

  test("of a team that has nothing yet sees each screen's empty state", async () => {
    await addTeam("newcomers", { region: "antarctica" });
    const ui = await uiWith(await credential("noor", "--team", "newcomers"));
    const { page } = await open("/", { ui });
    await reads(
      main(page),
      "No work has failed.",
      "No rollout is under way.",
      "No cluster is offline.",
      "There is no cluster here.",
    );
    await checkLayout(page);
    const empty = {
      Works: "No work matches.",
      Clusters: "No cluster matches.",
      "Apply sets": "There is no apply set.",
      Activity: "No event matches.",
    };
    for (const [name, text] of Object.entries(empty)) {
      await section(page, name).click();
      await reads(main(page), text);
    }
  });
});
