import { expect, it } from "vitest";
import { scanChart } from "./template-scan.js";

const library = `{{/* Usage: {{ include "password" . }} {{ end }} {{ lookup "v1" }} */}}
{{- define "password" -}}{{ if .x }}{{ end }}{{ include "random" . }}{{- end -}}
{{- define "random" -}}{{ randAlphaNum 8 }}{{- end -}}
{{- define "name" -}}{{ .Chart.Name }}{{- end -}}`;
const test = `kind: Pod\nmetadata:\n  name: {{ include "random" . }}\n  annotations:\n    "helm.sh/hook": test\n`;

it.each<[string, Record<string, string>, string[], string[]?]>([
  ["words outside actions", { "templates/a.yaml": "# lookup now\nx: {{ .Values.lookup }}{{ $now }}" }, []],
  ["an unused named template", { "templates/a.yaml": '{{ include "name" . }}' }, []],
  [
    "a named template that another includes",
    { "templates/a.yaml": '{{ template "password" . }}' },
    ["generates"],
  ],
  ["a computed name", { "templates/a.yaml": '{{ include (printf "%s" .x) . }}' }, ["generates"]],
  ["a file by its path", { "templates/a.yaml": '{{ include (print $.Template.BasePath "/b.yaml") . }}' }, []],
  ["code after }} in a string", { "templates/a.yaml": '{{ printf "}}%s" (lookup "v1") }}' }, ["looksUp"]],
  ["a test hook", { "templates/t.yaml": `{{ if .Values.test }}\n${test}{{ end }}` }, []],
  ["a test hook beside an object", { "templates/t.yaml": `${test}---\nkind: Secret` }, ["generates"]],
  [
    "an object that only some values make a test hook",
    {
      "templates/t.yaml": `${test.replace("  annotations:", "{{ if .Values.test }}\n  annotations:")}{{ end }}`,
    },
    ["generates"],
  ],
  [
    "a test hook or an object",
    { "templates/t.yaml": `{{ if .Values.test }}\n${test}{{ else }}\nkind: Job\n{{ end }}` },
    ["generates"],
  ],
  [
    "a hook that is also an install's",
    { "templates/t.yaml": test.replace("test", "test,pre-install") },
    ["generates"],
  ],
  ["the notes", { "templates/NOTES.txt": "{{ lookup }}{{ .Release.IsUpgrade }}" }, []],
  [
    "a subchart",
    { "charts/s/templates/a.yaml": "{{ $.Capabilities }}{{ .Release.Revision }}" },
    ["readsCapabilities", "asksForHistory"],
  ],
  ["values without tpl", { "values.yaml": 'a: "{{ uuidv4 }}"' }, [], ["{{ lookup }}"]],
  [
    "values with tpl",
    { "templates/a.yaml": "{{ tpl .x . }}" },
    ["generates", "usesTpl"],
    ['{"a": "{{ include \\"random\\" . }}"}'],
  ],
  [
    "a file with tpl",
    { "templates/a.yaml": "{{ tpl (.Files.Get .x) . }}", "f.conf": "{{ lookup }}" },
    ["looksUp", "usesTpl", "readsFiles"],
  ],
])("judges %s", (_name, files, expected, values = []) => {
  const tree = Object.entries({ "templates/_lib.tpl": library, ...files }).map(
    ([path, text]) => [path, Buffer.from(text)] as const,
  );
  const traits = Object.entries(scanChart(new Map(tree))(values));
  expect(traits.flatMap(([name, has]) => (has ? name : []))).toEqual(expected);
});
