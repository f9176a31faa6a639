package storepb

// Version is the newest version of commands and snapshots that this build
// understands. Any change in how a command applies raises it.
const Version = 1
