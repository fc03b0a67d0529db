import fc from "fast-check";
import { expect, test } from "vitest";
import { bytesOf, createSlabs, noSlab, type Slice } from "./slabs.js";

test("whatever is replaced, each record keeps its bytes, earlier reads stay valid, and little space is idle", () => {
  const write = fc.record({ key: fc.nat(150), length: fc.nat(5000) });
  const property = fc.property(fc.array(write, { minLength: 600, maxLength: 600 }), (writes) => {
    const slabs = createSlabs();
    const rows = new Map<number, { slice: Slice; written: Buffer }>();
    const reads: [Uint8Array, Buffer][] = [];
    for (const [index, { key, length }] of writes.entries()) {
      const written = Buffer.alloc(length, `${index} `);
      const slice = slabs.keep({ slab: noSlab, offset: 0, length: 0 }, written);
      const before = rows.get(key);
      if (before) slabs.release(before.slice);
      rows.set(key, { slice, written });
      reads.push([bytesOf(slice), written]);
    }
    const kept = [...rows.values()];
    expect(kept.filter(({ slice, written }) => !written.equals(bytesOf(slice)))).toEqual([]);
    expect(reads.filter(([read, written]) => !written.equals(read))).toEqual([]);
    const used = kept.reduce((sum, { written }) => sum + written.length, 0);
    const held = [...new Set(kept.map(({ slice }) => slice.slab.bytes))];
    expect(held.reduce((sum, { length }) => sum + length, 0)).toBeLessThanOrEqual(1.25 * used + 64 * 1024);
  });
  fc.assert(property, { seed: 7, numRuns: 30 });
});
