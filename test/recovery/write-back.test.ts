// What a holder writes back during a grace, when other things happen around it.
import { scenario } from '../support/scenario';
import { NAME } from './steps';

scenario('a hold that is released while its renewal is under way is not written back', async (scene) => {
  const locks = scene.client();
  const lock = locks.getLock(NAME);
  const hold = await lock.acquire();
  await scene.server.kill();
  // Both go out on the new connection, before either is answered.
  const released = new Promise((resolve) => locks.once('recovery', () => setImmediate(resolve))).then(() =>
    Promise.allSettled([hold.extend(30_000), hold.release()]),
  );
  await scene.server.start();
  expect((await released)[1].status).toBe('fulfilled');
  expect(await lock.isLocked()).toBe(false);
});
