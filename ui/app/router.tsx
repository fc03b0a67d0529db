import { type AnyRouter, createRootRoute, createRoute, createRouter } from "@tanstack/react-router";
import type { ReactNode } from "react";
import { formatQuery, parseQuery } from "../api/url-query.js";
import { Page } from "../components/page.js";
import { Empty } from "../components/panel.js";
import { ActivityPage } from "../screens/activity/activity-page.js";
import { ApplySetsPage } from "../screens/apply-sets/apply-sets-page.js";
import { ClusterPage } from "../screens/cluster/cluster-page.js";
import { FleetPage } from "../screens/fleet/fleet-page.js";
import { RolloutPage } from "../screens/rollout/rollout-page.js";
import { ClustersPage } from "../screens/search/clusters-page.js";
import { WorksPage } from "../screens/search/works-page.js";
import { WorkPage } from "../screens/work/work-page.js";
import { Shell } from "./shell.js";

const pages: Record<string, () => ReactNode> = {
  "/": FleetPage,
  "/works": WorksPage,
  "/works/$cluster/$name": WorkPage,
  "/clusters": ClustersPage,
  "/clusters/$name": ClusterPage,
  "/rollouts/$name": RolloutPage,
  "/apply-sets": ApplySetsPage,
  "/activity": ActivityPage,
};

function NoSuchPage(): ReactNode {
  return (
    <Page title="No such page">
      <Empty>The view has no screen at this address.</Empty>
    </Page>
  );
}

function BrokenPage({ error }: { error: unknown }): ReactNode {
  return (
    <Page title="This screen cannot be shown">
      <Empty>{String(error)}</Empty>
    </Page>
  );
}

export function createViewRouter(): AnyRouter {
  const root = createRootRoute({ component: Shell, notFoundComponent: NoSuchPage });
  const routes = Object.entries(pages).map(([path, component]) =>
    createRoute({ getParentRoute: () => root, path, component }),
  );
  return createRouter({
    routeTree: root.addChildren(routes),
    parseSearch: parseQuery,
    stringifySearch: formatQuery,
    // One work's screen is never shown under another's name while that loads.
    defaultRemountDeps: ({ params }) => params,
    defaultErrorComponent: BrokenPage,
  });
}
