//! `sledger sacct`, `sreport`, `sshare` and `report`: what only the binary does.
