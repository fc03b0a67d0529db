import { nameSome } from "../../shared/base/name-some.js";
import { color } from "../output/color.js";
import { plain } from "../output/plain.js";
import { type Cell, columnLayout, formatTable } from "../output/table.js";

/** One way to fix a problem: a description, and the command if there is one. */
export type Remedy = [text: string, command?: string];

/** Something that fails or waits. */
export interface Finding {
  /** An object, or the work. */
  subject: string;
  reason: string;
  failed: boolean;
  facts: string[];
  remedies: Remedy[];
}

/** Findings that differ only in their subject. */
export interface FindingGroup extends Omit<Finding, "subject"> {
  /** The first 20. */
  subjects: string[];
  subjectCount: number;
}

/** A line at the top of `describe`. One without a value is left out. */
export type Field = [name: string, value: Cell | undefined];

const subjectsShown = 20;

/** Joins findings that are alike, so that a paused work of 1,000 objects takes a few lines. */
export function groupFindings(findings: readonly Finding[]): FindingGroup[] {
  const groups = new Map<string, FindingGroup>();
  for (const { subject, ...shared } of findings) {
    const key = JSON.stringify(shared);
    const group = groups.get(key) ?? {
      ...shared,
      facts: shared.facts.filter(Boolean),
      subjects: [],
      subjectCount: 0,
    };
    if (group.subjectCount++ < subjectsShown) group.subjects.push(subject);
    groups.set(key, group);
  }
  return [...groups.values()];
}

export function formatFindings(findings: readonly Finding[]): string {
  const paragraphs = groupFindings(findings).map(
    ({ reason, failed, facts, remedies, subjects, subjectCount }) => {
      const named = nameSome(subjects, subjects.length, subjectCount);
      return [
        `${color[failed ? "red" : "yellow"](plain(reason))}: ${color.bold(plain(named))}`,
        ...facts.map((fact) => `  ${plain(fact)}`),
        ...remedies.flatMap(([text, command]) =>
          command ? [`  ${plain(text)}:`, `    ${color.cyan(command)}`] : [`  ${plain(text)}.`],
        ),
      ].join("\n");
    },
  );
  return paragraphs.join("\n\n");
}

/** `Name: value` lines. */
export function formatFields(fields: readonly Field[]): string {
  return columnLayout()(fields.flatMap(([name, value]) => (value ? [[`${name}:`, value]] : []))).join("\n");
}

export function section(title: string, body: string): string {
  return body && `${color.bold(`${title}:`)}\n${body.replace(/^(?=.)/gm, "  ")}`;
}

export function tableSection(title: string, header: string[], rows: Cell[][]): string {
  return section(title, rows.length > 0 ? formatTable(header, rows) : "");
}

export function joinSections(...sections: string[]): string {
  return sections.filter(Boolean).join("\n\n");
}
