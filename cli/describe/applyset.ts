import type { ApplySet, ApplySetMember, Hold } from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { documentTitle } from "../../shared/work/document-ref.js";
import type { Commands } from "../output/command-lines.js";
import { plain } from "../output/plain.js";
import { age, isoTime } from "../output/time.js";
import { pausedText, pinnedText, removalText, stateCell, unrelatedText } from "../views/applyset.js";
import { formatFields, joinSections, section, tableSection } from "./finding.js";

function memberRow({ document, generation, pinned, paused }: ApplySetMember): string[] {
  const note = [pinnedText(pinned), paused && pausedText].filter(Boolean).join("; ");
  return [documentTitle(document), generation ? String(generation) : "-", note || "-"];
}

function holdLines(name: string, hold: Hold | undefined, commands: Commands): string {
  if (!hold) return "";
  const listed = [...(hold.unrelated ? [unrelatedText(hold)] : []), ...hold.removals.map(removalText)];
  const next = hold.approvedBy
    ? plain(`Approved by ${hold.approvedBy}. The set's next run carries it out.`)
    : `To go ahead: ${commands.spokework("approve", "applyset", name, "--revision", hold.revision)}`;
  return [...listed.map((line) => plain(line)), next].join("\n");
}

export function describeApplySet(applySet: ApplySet, commands: Commands): string {
  const { name, uri, revision, appliedAt, appliedBy, unfinishedRevision, lastError, held, members } =
    applySet;
  const failedAt = lastError?.revision ? `at ${lastError.revision}, ` : "";
  return joinSections(
    formatFields([
      ["Name", name],
      ["Team", applySet.team],
      ["State", stateCell(applySet)],
      ["Source", uri],
      ["Revision", revision || "none yet"],
      ["Applied", appliedAt && `${isoTime(appliedAt)} (${age(appliedAt)} ago) by ${appliedBy}`],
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
    section(
      "Last error",
      lastError ? plain(`${failedAt}since ${isoTime(lastError.since)}: ${lastError.message}`) : "",
    ),
  );
}
