# The settings are the flags of "coffer server --help", with _ for -.
data_dir      = "/var/lib/coffer"
seal_key_file = "/etc/coffer/seal.key"

# The API listens on loopback. To serve other machines:
# http_addr = "0.0.0.0:4746"
# rpc_addr  = "0.0.0.0:4747"
# tls_auto  = true

# One of three servers, which all have the same seal key:
# peer_addr = "10.0.0.1:4748"
# join      = ["10.0.0.1:4748", "10.0.0.2:4748", "10.0.0.3:4748"]
# expect    = 3

# After rotating this file, run "systemctl reload coffer".
# audit_file = "/var/log/coffer/audit.log"
