// Everything that tests, examples and benchmarks share. Each file opens with how to use it.
//
//   const { startDeployment, connect, assertNoLeaks } = require('../support');
//   const deployment = await startDeployment('cluster');
//   const clients = connect(deployment.description);
//   const locks = createLocks(clients.options);
//   ...
//   await locks.close();
//   clients.close();
//   await assertNoLeaks(deployment);
//   await deployment.stop();
const { answerCalls, startChild } = require('./child');
const { startCluster } = require('./cluster');
const { connect } = require('./connect');
const { startQuorum, startSingle } = require('./deployment');
const { assertNoKeysLeft, assertNoLeaks } = require('./leaks');
const { startProxy } = require('./proxy');
const { startReplicated } = require('./replicated');
const { startSentinel } = require('./sentinel');
const { startServer } = require('./server');
const { until } = require('./until');

const STARTERS = {
  single: startSingle,
  replicated: startReplicated,
  sentinel: startSentinel,
  cluster: startCluster,
  quorum: startQuorum,
};
const TOPOLOGIES = Object.keys(STARTERS);
const startDeployment = (topology, options) => STARTERS[topology](options);

module.exports = {
  TOPOLOGIES,
  answerCalls,
  assertNoKeysLeft,
  assertNoLeaks,
  connect,
  startChild,
  startCluster,
  startDeployment,
  startProxy,
  startQuorum,
  startReplicated,
  startSentinel,
  startServer,
  startSingle,
  until,
};
