#!/bin/sh
# Makes one throwaway key and its certificate in each format that the tests read. The passphrase is "sesame".
set -eu
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -days 36500 -keyout plain.key -out cert.pem
openssl pkcs8 -topk8 -in plain.key -passout pass:sesame -v2 aes256 -out pkcs8-aes.key
openssl pkcs8 -topk8 -in plain.key -passout pass:sesame -v2 des3 -out pkcs8-des3.key
openssl pkcs8 -topk8 -in plain.key -passout pass:sesame -scrypt -out pkcs8-scrypt.key
openssl pkcs8 -topk8 -in plain.key -passout pass:sesame -v1 PBE-SHA1-3DES -out pkcs8-v1.key
openssl ec -in plain.key -passout pass:sesame -aes256 -out legacy-aes.key
openssl ec -in plain.key -passout pass:sesame -des3 -out legacy-des3.key
openssl pkcs12 -export -in cert.pem -inkey plain.key -passout pass:sesame -out both.p12
openssl x509 -in cert.pem -outform DER -out cert.der
openssl pkey -in plain.key -outform DER -out key.der
