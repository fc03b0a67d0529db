import type { WorkRef } from "../../client/index.js";
import { badInput, SpokeworkError } from "../../shared/base/errors.js";
import { apiVersion } from "../../source/document/kinds.js";
import { specDocument } from "../../source/document/write.js";
import {
  collect,
  isDocumentFormat,
  printDocument,
  printList,
  printOne,
  printWatch,
} from "../output/listing.js";
import { generationView } from "../views/generation.js";
import { imageView, objectView, workView } from "../views/work.js";
import type { Call } from "./noun.js";
import { workFilter } from "./work-filter.js";

export async function getWorks({ client, name, flags }: Call<string | undefined>): Promise<void> {
  const { cluster, output, showSecrets, watch } = flags;
  const filter = workFilter(name, flags);
  const aboutObjects = Boolean(filter.resource || filter.manager);
  const queried =
    aboutObjects ||
    filter.image !== "" ||
    [flags.selector, flags.clusterSelector, flags.workset, flags.team, flags.condition, flags.error].some(
      Boolean,
    );
  const withSpec = isDocumentFormat(output);
  if (name && cluster && !queried && !watch) {
    return printOne(workView, await client.get({ cluster, name }, { withSpec, showSecrets }), output);
  }
  if (showSecrets)
    throw badInput("--show-secrets needs one work: its name and --cluster, and no query or --watch");

  const view = aboutObjects ? objectView(filter) : filter.image ? imageView : workView;
  const summary = !aboutObjects && !withSpec && output !== "wide";
  // A mistyped cluster is an error, not an empty list.
  if (cluster) await client.clusters.get(cluster);
  if (watch) return printWatch(view, (options) => client.watch(filter, { ...options, summary }), output);
  const works = await collect(client.list(filter, { summary }));
  if (name && !queried && works.length === 0)
    throw new SpokeworkError("NotFound", `no cluster has a work ${name}`);
  await printList(
    view,
    works,
    output,
    `No works${cluster ? ` on ${cluster}` : ""}${queried ? " match" : ""}.`,
  );
}

export async function showHistory({ client, flags }: Call, ref: WorkRef): Promise<void> {
  const { generation, showSecrets, output } = flags;
  if (generation === undefined) {
    if (showSecrets) throw badInput("--show-secrets needs --generation");
    return printList(
      generationView,
      await client.history(ref),
      output,
      "The hub keeps no generation of this work.",
    );
  }
  const { spec, labels, annotations } = await client.get(ref, { generation, showSecrets });
  // The status is left out: it describes another generation.
  const metadata = { name: ref.name, namespace: ref.cluster, generation, labels, annotations };
  const document = {
    apiVersion,
    kind: "ManifestWork",
    metadata,
    spec: spec ? specDocument(spec) : {},
  };
  await printDocument(document, output === "json" ? "json" : "yaml");
}
