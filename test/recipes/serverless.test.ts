import { startChild, until } from '../support';
import { scenario } from '../support/scenario';
import { recipe, withMistake } from './page';

function deploy(scene, file) {
  const host = startChild(require.resolve('./function-host.js'), {
    args: [file],
    env: { REDIS_URL: scene.server.url },
  });
  return { host, invoke: () => host.call('handler', { sku: '001' }) };
}
const lockOf = (scene) => scene.client().getLock('example:goods:001');

scenario(
  'a function is frozen without its lock, and works again after losing its connections',
  async (scene) => {
    const { host, invoke } = deploy(scene, recipe('serverless.ts'));
    await invoke();
    host.freeze();
    expect(await scene.admin.client('KILL', 'TYPE', 'normal')).toBeGreaterThan(0);
    expect(await lockOf(scene).isLocked()).toBe(false);
    host.thaw();
    expect(await invoke()).toEqual({ statusCode: 200 });
    await until(() => host.stdout === 'sold\nsold\n');
    expect(host.stderr).toBe('');
    await host.kill();
  },
);

scenario(
  'a function that answers early is frozen with its lock, and writes nothing after the thaw',
  async (scene) => {
    const { host, invoke } = deploy(scene, withMistake('the function is frozen'));
    const lock = lockOf(scene);
    await invoke();
    await until(() => lock.isLocked());
    host.freeze();
    expect(await lock.tryAcquire()).toBeNull();
    await lock.withLock(async () => {
      host.thaw();
      await until(() => host.stderr.includes('LockLostError'));
    });
    expect(host.stdout).toBe('');
    await host.kill();
  },
);
