# shellcheck shell=bash
# A cluster's keys and admin kubeconfig, in the working directory. Keeps to what both
# OpenSSL and macOS's LibreSSL accept.

new_key() { (umask 077 && openssl ecparam -name prime256v1 -genkey -noout -out "$1.key"); }

issue() { # NAME SUBJECT SERIAL
  new_key "$1" &&
    openssl req -new -config openssl.cnf -key "$1.key" -subj "$2" |
    openssl x509 -req -sha256 -CA ca.crt -CAkey ca.key -set_serial "$3" -days 30 \
      -extfile openssl.cnf -extensions leaf -out "$1.crt"
}

make_keys() { # SERVER_NAMES
  cat >openssl.cnf <<CONFIG
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:true
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[leaf]
subjectAltName = $1
extendedKeyUsage = serverAuth, clientAuth
authorityKeyIdentifier = keyid
CONFIG
  {
    new_key ca &&
      openssl req -new -x509 -sha256 -config openssl.cnf -extensions authority -key ca.key -subj /CN=lab-ca \
        -days 30 -out ca.crt &&
      issue server /CN=lab-server 1 &&
      issue admin /CN=lab-admin/O=system:masters 2 &&
      new_key sa
  } 2>openssl.log || exited openssl
}

write_kubeconfig() ( # SERVER
  umask 077
  cat >admin.kubeconfig <<YAML
apiVersion: v1
kind: Config
current-context: lab
contexts:
  - name: lab
    context: {cluster: lab, user: admin}
clusters:
  - name: lab
    cluster:
      server: $1
      certificate-authority-data: $(openssl base64 -A <ca.crt)
users:
  - name: admin
    user:
      client-certificate-data: $(openssl base64 -A <admin.crt)
      client-key-data: $(openssl base64 -A <admin.key)
YAML
)
