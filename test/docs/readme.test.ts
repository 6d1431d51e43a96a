import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { useRedis } from '../cli/harness';
import { until } from '../support';
import { codeBlocks, scratchFolder } from './pages';

const world = useRedis();
const script = join(scratchFolder(), 'sell.mjs');

test("the README's sale waits behind `run`, shows in the command line, and sells each unit once", async () => {
  writeFileSync(script, codeBlocks('README.md', 'js')[0]);
  const baton = async (...args) => (await world.baton(args).result).stdout;
  const holder = world.baton(['run', 'goods:001', '--', 'sleep', '600']);
  await until(() => world.locks.getLock('goods:001').isLocked());
  const sale = world.start([process.execPath, script]);
  await world.queued('goods:001', 100);

  expect(await baton('top', '--once')).toContain('goods:001');
  expect(await baton('inspect', 'goods:001')).toMatch(new RegExp(`${holder.child.pid}[^]*${sale.child.pid}`));

  await baton('unlock', 'goods:001', '--force');
  expect(await holder.result).toMatchObject({ code: 76 });
  expect(await sale.result).toMatchObject({ code: 0, stdout: 'Sold 10\n', stderr: '' });
  expect(await world.redis.servers[0].admin.getdel('example:stock')).toBe('0');
});
