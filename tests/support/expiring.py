"""A credential that is about to run out."""

import base64
import re
import subprocess


def expiring_kubeconfig(plane, days):
    """reapd's kubeconfig, with its certificate issued again for that many days."""

    def openssl(arguments, given=b""):
        command = ["openssl", *arguments.split()]
        return subprocess.run(command, input=given, cwd=plane.directory, check=True, capture_output=True).stdout

    request = openssl("req -new -key reapd.key -subj /CN=reapd")
    certificate = openssl(f"x509 -req -CA ca.crt -CAkey ca.key -CAcreateserial -days {days}", request)
    line = f"client-certificate-data: {base64.b64encode(certificate).decode()}"
    path = plane.directory / f"expiring-{days}.kubeconfig"
    path.write_text(re.sub(r"client-certificate-data: .*", line, plane.certificate_kubeconfig.read_text()))
    return path
