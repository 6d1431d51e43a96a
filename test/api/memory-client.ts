import { createMemoryLocks } from 'redis-baton';
import { collect } from '../conformance/tools';

/** Gives `use` a new memory client before each test, and checks after it that nothing is held. */
export function eachWithMemoryLocks(use) {
  let locks;
  beforeEach(() => void use((locks = createMemoryLocks())));
  afterEach(async () => {
    const left = await collect(locks.list());
    await locks.close();
    expect(left).toEqual([]);
  });
}
