import { startChild } from '../support';
import { Setting, STOCK_KEY } from './setting';

const NAME = 'goods:001';

interface Seller {
  units: number[];
  longestWaitMs: number;
}

/** A side's sales, and the most that the other side sold in a row. */
function summarize(sellers: Seller[], stock: number) {
  const units = sellers.flatMap((seller) => seller.units).sort((a, b) => a - b);
  const passedOver = Math.max(...[...units, stock + 1].map((unit, i) => unit - (units[i - 1] ?? 0) - 1));
  const longestWaitMs = Math.round(Math.max(...sellers.map((seller) => seller.longestWaitMs)));
  return { units, passedOver, longestWaitMs };
}

const BASE = {
  threads: 1,
  processes: 1,
  callers: 1,
  getter: 'getFairLock',
  stock: 400,
  holdMs: 1,
  latencyMs: 0,
};
const SALES = [
  { ...BASE, title: '4 threads and 2 x 2 callers', threads: 4, processes: 2, callers: 2 },
  { ...BASE, title: '1 thread and 1 looping caller', getter: 'getLock' },
  { ...BASE, title: '1 thread and a queue of 50', processes: 2, callers: 25 },
  {
    ...BASE,
    title: '1 thread and a relaying queue of 50',
    processes: 2,
    callers: 25,
    getter: 'getLock',
    stock: 1200,
  },
  { ...BASE, title: '16 threads and 1 caller', threads: 16 },
  { ...BASE, title: '8 threads and 1 distant caller', threads: 8, stock: 200, holdMs: 15, latencyMs: 5 },
];

describe.each(['single', 'cluster'])('Java threads and Node processes selling one stock (%s)', (topology) => {
  const setting = new Setting(topology);
  const report: string[] = [];
  let children: any[];

  beforeAll(() => {
    children = [0, 1].map(() => startChild(require.resolve('./seller.js')));
  });
  afterAll(() => void process.stdout.write(`\n${topology}\n${report.join('\n')}\n`));

  test.each(SALES)('$title sell each unit once, and neither side starves', async (sale) => {
    const { threads, processes, callers, getter, stock, holdMs, latencyMs } = sale;
    const plan = { stockKey: STOCK_KEY, holdMs };
    await setting.redis.set(STOCK_KEY, stock);
    const route = latencyMs > 0 ? await setting.deployment.proxied() : undefined;
    await route?.setLatency(latencyMs);
    const { description } = route ?? setting.deployment;

    // The sale opens when both sides are waiting.
    const gate = await setting.locks.getFairLock(NAME).acquire();
    const inNode = children
      .slice(0, processes)
      .map((child) => child.call('sell', description, getter, NAME, callers, plan));
    await setting.untilNodeWaits(NAME, processes * callers);
    const inJava = Array.from({ length: threads }, () => setting.java.lock(NAME).sell(plan));
    await setting.untilJavaWaits(NAME);
    await gate.release();

    const java = summarize(await Promise.all(inJava), stock);
    const node = summarize((await Promise.all(inNode)).flat(), stock);
    for (const [side, { units, passedOver, longestWaitMs }] of Object.entries({ Java: java, Node: node })) {
      const share = Math.round((100 * units.length) / stock);
      report.push(
        `  ${sale.title.padEnd(36)} ${side} sold ${share}%, most turns sat out ${passedOver}, ` +
          `longest wait ${longestWaitMs} ms`,
      );
    }

    const sold = [...java.units, ...node.units].sort((a, b) => a - b);
    expect(sold).toEqual(Array.from({ length: stock }, (_, index) => index + 1));
    expect(java.passedOver).toBeLessThan(stock / 4);
    expect(node.passedOver).toBeLessThan(stock / 4);
  });
});
