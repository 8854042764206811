/** Each flag's value during the work and by default, and the user's flags that concern the same part of the heap. */
const FLAGS = [
  { name: "--heap-growing-percent", limited: 30, usual: 0, unless: /--heap.growing.percent/ },
  { name: "--semi-space-growth-factor", limited: 1, usual: 2, unless: /--\S*semi.space/ },
];

let underWay = 0;

/**
 * Keeps the heap small during work that makes much garbage. On a large machine V8 would keep enlarging
 * its young part, and let the rest reach three times what is in use. The limit is not permanent, since
 * under changed flags Node rejects the code caches of its own modules, which doubles a first `fetch`.
 * What the user has set, on the command line or in `NODE_OPTIONS`, stays as it is.
 */
export async function withSmallHeap<T>(work: () => Promise<T>): Promise<T> {
  const { setFlagsFromString } = process.getBuiltinModule("node:v8");
  const given = [...process.execArgv, process.env.NODE_OPTIONS].join(" ");
  const set = (to: "limited" | "usual"): void => {
    for (const flag of FLAGS) if (!flag.unless.test(given)) setFlagsFromString(`${flag.name}=${flag[to]}`);
  };
  if (underWay++ === 0) set("limited");
  try {
    return await work();
  } finally {
    if (--underWay === 0) set("usual");
  }
}
