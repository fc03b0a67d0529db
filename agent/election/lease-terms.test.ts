import { expect, test } from "vitest";
import { isRestoredLease, termsAfterTakeover, withTerms } from "./lease-terms.js";

const [first, second, stranger] = ["1", "2", "3"].map((digit) => digit.repeat(36)) as [
  string,
  string,
  string,
];

function lease(instance: string, renewedAt: number, version: number, before?: any): any {
  return {
    metadata: withTerms({ resourceVersion: `${version}` }, termsAfterTakeover(before, instance)),
    spec: { holderIdentity: "pod", renewTime: new Date(renewedAt).toISOString() },
  };
}

const lastOfFirst = lease(first, 2000, 20);
const held = lease(second, 14_000, 40, lastOfFirst);

test.each([
  ["an earlier renewal of our own", lease(second, 12_000, 30, lastOfFirst), true],
  ["the former leader's last renewal", lastOfFirst, true],
  ["an earlier renewal of the former leader", lease(first, 1000, 10), true],
  ["a renewal of our own whose answer was lost", lease(second, 16_000, 50, lastOfFirst), false],
  ["a restored Lease that the former leader has renewed since", lease(first, 15_000, 21), false],
  ["a restored Lease that a standby has taken since", lease(stranger, 15_000, 21, lastOfFirst), false],
])("whether it is our own Lease restored, if we find %s", (_case, found, expected) => {
  expect(isRestoredLease(found, held)).toBe(expected);
});
