import { dirname } from 'node:path';
import { projects } from '../../jest.config';
import { startChild } from '../support';
import { recipe, withMistake } from './page';

/** Runs a file in a Jest of its own, which loads the built package. */
async function resultsOf(file) {
  const [{ transform }] = projects;
  const config = JSON.stringify({ rootDir: dirname(file), transform, modulePathIgnorePatterns: ['nextjs'] });
  const run = startChild(require.resolve('jest/bin/jest'), { args: ['--json', '--config', config] });
  await run.exited;
  return JSON.parse(run.stdout).testResults[0].assertionResults;
}

test("the recipe's unit tests pass", async () => {
  expect(await resultsOf(recipe('checkout.test.ts'))).toMatchObject(Array(3).fill({ status: 'passed' }));
});

test('a unit test that holds the lock with withLock gets no timeout', async () => {
  const [, timeout] = await resultsOf(withMistake('buy() is called'));
  expect(timeout.failureMessages).toEqual([expect.stringMatching(/Received value: .*true/)]);
});
