import { type Timestamp, timestampDate } from "@bufbuild/protobuf/wkt";
import { age } from "../../client/words/age.js";

export function isoTime(time: Timestamp | undefined): string {
  return time
    ? timestampDate(time)
        .toISOString()
        .replace(/\.\d+Z$/, "Z")
    : "-";
}

/** Such as `2027-01-01T10:00:00Z (3h ago)`. */
export function timeAndAge(time: Timestamp): string {
  return `${isoTime(time)} (${age(time)} ago)`;
}
