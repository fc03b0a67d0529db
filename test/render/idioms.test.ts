// Idioms of public charts must give what the real `helm template` prints, apart from the marks of an install.
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { output } from "../../cli/local/run.js";
import { capabilities, chartFiles, configMap, type Files, program, project } from "./project.js";

const library = chartFiles(
  "common",
  {
    "templates/_all.tpl": `{{- define "common.render" -}}
{{- if typeIs "string" .value }}{{ tpl .value .context }}{{ else }}{{ tpl (toYaml .value) .context }}{{ end -}}
{{- end -}}
{{- define "common.has" -}}{{ .context.Capabilities.APIVersions.Has .kind }}{{- end -}}`,
  },
  { type: "library", version: "2.3.4" },
);
const database = chartFiles(
  "db",
  {
    "values.yaml": { port: 5432, exports: { shared: { fromChild: "imported" } } },
    "values.schema.json": JSON.stringify({ type: "object", properties: { port: { type: "integer" } } }),
    "files/init.sql": "select '${{ not a placeholder }}';\n---\n",
    "templates/a.yaml": `${configMap("{{ .Release.Name }}-{{ .Chart.Name }}", "port: {{ .Values.port | quote }}", "env: {{ .Values.global.env }}", `path: {{ .Template.Name }}`)}{{ (.Files.Glob "files/*").AsConfig | indent 2 }}`,
  },
  { dependencies: [{ name: "common", version: "2.x.x", repository: "file://../common" }] },
);
const db = { name: "db", version: "~1.0", repository: "file://../db" };
const app = (templates: Files) =>
  chartFiles(
    "app",
    {
      "values.yaml": { global: { env: "prod" }, disabled: { enabled: false }, tags: { extra: false } },
      ...templates,
    },
    {
      kubeVersion: ">=1.25.0-0",
      dependencies: [
        { name: "common", version: "2.x.x", repository: "file://../common" },
        { ...db, alias: "main", "import-values": ["shared"] },
        { ...db, alias: "replica", condition: "replica.enabled,global.replicas" },
        { ...db, alias: "disabled", condition: "disabled.enabled" },
        { ...db, alias: "tagged", tags: ["extra"] },
      ],
    },
  );

const templates: Files = {
  "templates/values.yaml": configMap("values", "all: {{ omit .Values `extra` | toJson | quote }}"),
  "templates/extra.yaml": `{{- range .Values.extra }}\n---\n{{ include "common.render" (dict "value" . "context" $) }}\n{{- end }}`,
  "templates/kinds.yaml": configMap(
    "kinds",
    `monitor: {{ include "common.has" (dict "kind" "monitoring.coreos.com/v1/ServiceMonitor" "context" $) | quote }}`,
    `route: {{ include "common.has" (dict "kind" "route.openshift.io/v1" "context" $) | quote }}`,
    `recent: {{ semverCompare ">=1.30-0" .Capabilities.KubeVersion.GitVersion | quote }}`,
  ),
  "templates/separators.yaml": `---\n---\n# Only a comment.\n--- # Here too.\n${configMap("first", "a: b")}---\n{{- if true -}}\n${configMap("glued", "a: b")}{{- end }}\n...\n`,
  "templates/windows.yaml": configMap("windows", "text: |", "  one", "  two").replaceAll("\n", "\r\n"),
  "templates/loose.yaml": `apiVersion: v1
kind: ConfigMap
metadata:
  name: loose
  labels: {a: first}
  labels:
    a: second
    a: third
data:
  none:
  last: |+
    kept
`,
  "templates/lists.yaml": `apiVersion: v1\nkind: List\nitems:\n{{- range until 2 }}\n- {apiVersion: v1, kind: ConfigMap, metadata: {name: item-{{ . }}}}\n{{- end }}\n---\napiVersion: v1\nkind: ConfigMapList\nitems:\n`,
  "templates/object.json": '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "json"}}',
  "templates/nested/dashboard.yaml": configMap(
    "dashboard",
    'title: {{ "${{ env }} {{ $labels.pod }}" | quote }}',
  ),
};
const values = {
  extra: [
    configMap(
      "{{ .Release.Name }}-text",
      "minor: {{ .Capabilities.KubeVersion.Minor | trimSuffix `+` | quote }}",
    ),
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "{{ .Release.Name }}-map" } },
  ],
  main: { port: 1000000 },
};
const set = [
  "replica.enabled=true,replica.port=6432",
  "hosts[1].name=b,list={x,y},empty=,gone=null",
  String.raw`annotations.kubernetes\.io/role=a\,b,url=https://example.com/?a=b`,
];

function withoutMarks({ metadata: { annotations: _marks, labels = {}, ...metadata }, ...object }: any) {
  const { "app.kubernetes.io/managed-by": _helm, ...own } = labels;
  return { ...object, metadata: { ...metadata, labels: own } };
}
const byName = (objects: any[]) =>
  Object.fromEntries(objects.map((object) => [object.metadata.name, withoutMarks(object)]));

test("a chart of common idioms, from its folder before and after a build, and packaged", async () => {
  const { root, render } = project({ ...library, ...database, ...app(templates), "prod.yaml": values });
  const helm = async (...args: string[]) =>
    output(await program("helm"), args, { cwd: root, env: { HOME: root } });
  const ours = async (chart: string) => {
    const from = [{ helm: { chart, valuesFiles: ["prod.yaml"], set, setString: ["tag=007"] } }];
    const result = await render(from, {
      capabilities: capabilities("monitoring.coreos.com/v1/ServiceMonitor"),
    });
    expect(result).toMatchObject({ perCluster: false, warnings: [] });
    return byName(result.objects);
  };
  const unbuilt = await ours("app");

  for (const chart of ["db", "app"]) await helm("dependency", "update", join(root, chart));
  await helm("package", "app");
  const printed = await helm(
    ...["template", "shop", "app", "-n", "store", "-f", "prod.yaml", "--set-string", "tag=007"],
    ...set.flatMap((each) => ["--set", each]),
    ...["--kube-version", "1.31.4", "--api-versions", "monitoring.coreos.com/v1/ServiceMonitor"],
  );
  const expected = byName(
    parseAllDocuments(printed, { uniqueKeys: false })
      .flatMap((document) => document.toJS() ?? [])
      .flatMap((object) => (object.kind.endsWith("List") ? (object.items ?? []) : object)),
  );
  expect(Object.keys(expected).sort().join(" ")).toBe(
    "dashboard first glued item-0 item-1 json kinds loose shop-main shop-map shop-replica shop-text values windows",
  );
  expect(unbuilt).toEqual(expected);
  expect(await ours("app")).toEqual(expected);
  expect(await ours("app-1.0.0.tgz")).toEqual(expected);
  await expect(render([{ helm: { chart: "app", set: ["main.port=text"] } }])).rejects.toThrow(/schema.*port/);
});

test.each([
  ["a certificate", "{{ (genSignedCert `shop` nil nil 1 (genCA `ca` 1)).Cert | b64enc }}"],
  ["the time", "{{ now | quote }}"],
  ["a template in its values", "{{ tpl .Values.token . }}"],
])("a chart that prints %s is rendered for each cluster", async (_name, code) => {
  const { render } = project(
    chartFiles("app", {
      "values.yaml": { token: "{{ uuidv4 }}" },
      "templates/a.yaml": configMap("a", `a: ${code}`),
    }),
  );
  expect(await render([{ helm: { chart: "app" } }])).toMatchObject({ perCluster: true, generated: [0] });
});
