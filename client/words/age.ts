import { type Timestamp, timestampMs } from "@bufbuild/protobuf/wkt";

const units = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
] as const;

/** How long ago, as in kubectl's AGE column: 45s, 12m, 3h, 20d. */
export function age(time: Timestamp | undefined, now: number = Date.now()): string {
  if (!time) return "-";
  const seconds = Math.max(0, Math.floor((now - timestampMs(time)) / 1000));
  const [unit, size] = units.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${Math.floor(seconds / size)}${unit}`;
}
