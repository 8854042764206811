import { afterEach, expect, test, vi } from "vitest";
import { withSmallHeap } from "../../../shared/server/small-heap.ts";

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

const OLD = ["--heap-growing-percent=30", "--heap-growing-percent=0"];
const YOUNG = ["--semi-space-growth-factor=1", "--semi-space-growth-factor=2"];

test.each([
  [[], "--max-old-space-size=256", [...OLD, ...YOUNG]],
  [[], "--max-semi-space-size=64", OLD],
  [["--semi_space_growth_factor=4"], "", OLD],
  [["--heap-growing-percent=50"], "", YOUNG],
])(
  "with the flags %j and NODE_OPTIONS=%s, a sweep changes only the rest",
  async (flags, options, expected) => {
    const set = vi.spyOn(process.getBuiltinModule("node:v8"), "setFlagsFromString").mockReturnValue();
    vi.spyOn(process, "execArgv", "get").mockReturnValue(flags);
    vi.stubEnv("NODE_OPTIONS", options);
    await withSmallHeap(async () => {});
    expect(set.mock.calls.flat().sort()).toEqual(expected.toSorted());
  },
);
