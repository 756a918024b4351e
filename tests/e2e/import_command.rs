//! `sledger import`: what only the binary does.
