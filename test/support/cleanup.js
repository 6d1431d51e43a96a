// Supervised processes and temporary folders: see testbed/cleanup.ts.
module.exports = require('../../.cache/build/testbed/cleanup');
