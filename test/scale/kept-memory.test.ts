import { startChild, startQuorum } from '../support';
import { scenario, scenariosOn } from '../support/scenario';

// A leak keeps a kilobyte or more for each call. Below this is the compiler's own work.
const NOISE_BYTES = 250;

async function measure({ deployment }, ...call) {
  const child = startChild(require.resolve('./kept-memory.js'), {
    args: [JSON.stringify(deployment.description)],
    execArgv: ['--expose-gc'],
  });
  return child.call(...call).finally(() => child.kill());
}

for (const call of ['holdUntilEnd', 'multiLock', 'multiLockHandle']) {
  scenario(`a long hold keeps nothing of each ${call} that re-enters it`, async (scene) => {
    expect(await measure(scene, call)).toBeLessThan(NOISE_BYTES);
  });
}

const onQuorum = scenariosOn(() => startQuorum());

onQuorum('a quorum keeps nothing of calls on a key that holds other data', async (scene) => {
  scene.dataKeys = ['lock:data'];
  for (const { admin } of scene.deployment.servers) await admin.set('lock:data', 'not a lock');
  const { bytes, codes } = await measure(scene, 'refusals', 'data');
  expect(codes).toEqual(['LOCK_USAGE']);
  expect(bytes).toBeLessThan(NOISE_BYTES);
});

onQuorum('a quorum keeps nothing of calls that its ACL refuses', async (scene) => {
  for (const { admin } of scene.deployment.servers) await admin.acl('SETUSER', 'default', '-evalsha');
  const { bytes, codes } = await measure(scene, 'refusals', 'a');
  expect(codes).toEqual(['LOCK_UNAVAILABLE']);
  expect(bytes).toBeLessThan(NOISE_BYTES);
});
