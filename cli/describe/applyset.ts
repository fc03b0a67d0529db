import type {
  ApplySet,
  ApplySetError,
  ApplySetMember,
  Hold,
} from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { documentTitle } from "../../shared/work/document-ref.js";
import type { Commands } from "../output/command-lines.js";
import { plain } from "../output/plain.js";
import { isoTime, timeAndAge } from "../output/time.js";
import { pausedText, pinnedText, removalText, stateCell, unrelatedText } from "../views/applyset.js";
import { type Finding, formatFields, joinSections, type Remedy, section, tableSection } from "./finding.js";

function memberRow({ document, generation, pinned, paused }: ApplySetMember): string[] {
  const note = [pinnedText(pinned), paused && pausedText].filter(Boolean).join("; ");
  return [documentTitle(document), generation ? String(generation) : "-", note || "-"];
}

function heldTexts(hold: Hold): string[] {
  return [...(hold.unrelated ? [unrelatedText(hold)] : []), ...hold.removals.map(removalText)];
}

function holdRemedy(name: string, hold: Hold, commands: Commands): Remedy {
  return hold.approvedBy
    ? [`Approved by ${hold.approvedBy}. The set's next run carries it out`]
    : ["To go ahead", commands.spokework("approve", "applyset", name, "--revision", hold.revision)];
}

function holdLines(name: string, hold: Hold | undefined, commands: Commands): string {
  if (!hold) return "";
  const [text, command] = holdRemedy(name, hold, commands);
  return [...heldTexts(hold), command ? `${text}: ${command}` : `${text}.`].map(plain).join("\n");
}

function errorText({ revision, since, message }: ApplySetError): string {
  return `${revision ? `at ${revision}, ` : ""}since ${isoTime(since)}: ${message}`;
}

/** Its last error, and what it holds back. */
export function applySetFindings({ name, lastError, held }: ApplySet, commands: Commands): Finding[] {
  const subject = `applyset ${name}`;
  const findings: Finding[] = [];
  if (lastError)
    findings.push({ subject, reason: "Failed", failed: true, facts: [errorText(lastError)], remedies: [] });
  if (held) {
    const remedies = [holdRemedy(name, held, commands)];
    findings.push({ subject, reason: "Held", failed: false, facts: heldTexts(held), remedies });
  }
  return findings;
}

export function describeApplySet(applySet: ApplySet, commands: Commands): string {
  const { name, uri, revision, appliedAt, appliedBy, unfinishedRevision, lastError, held, members } =
    applySet;
  return joinSections(
    formatFields([
      ["Name", name],
      ["Team", applySet.team],
      ["State", stateCell(applySet)],
      ["Source", uri],
      ["Revision", revision || "none yet"],
      ["Applied", appliedAt && `${timeAndAge(appliedAt)} by ${appliedBy}`],
      ["Restored", applySet.restored ? "this is the backup's state; the next run waits for approval" : ""],
      [
        "Unfinished",
        unfinishedRevision &&
          `${unfinishedRevision}; what it has changed prunes nothing until a run finishes`,
      ],
    ]),
    tableSection("Members", ["MEMBER", "GENERATION", "NOTE"], members.map(memberRow)),
    // Last, so that they are what stays on the screen.
    section("Held", holdLines(name, held, commands)),
    section("Last error", lastError ? plain(errorText(lastError)) : ""),
  );
}
