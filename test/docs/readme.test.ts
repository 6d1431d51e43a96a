import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { useRedis } from '../cli/harness';
import { codeBlocks, scratchFolder } from './pages';

const world = useRedis();
const script = join(scratchFolder(), 'hold.mjs');

test("the README's first program holds, queues, shows in the command line and is forced free", async () => {
  writeFileSync(script, codeBlocks('README.md', 'js')[0]);
  const baton = async (...args) => (await world.baton(args).result).stdout;
  const first = world.start([process.execPath, script]);
  await first.prints(/holds the lock twice/);
  const second = world.start([process.execPath, script]);
  await world.queued('goods:001', 1);

  expect(await baton('top', '--once')).toContain('goods:001');
  expect(await baton('inspect', 'goods:001')).toMatch(
    new RegExp(`${first.child.pid}[^]*${second.child.pid}`),
  );

  for (const holder of [first, second]) {
    await holder.prints(/holds the lock twice/);
    await baton('unlock', 'goods:001', '--force');
    expect(await holder.result).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/The signal fired.\n.*was lost/),
    });
  }
});
