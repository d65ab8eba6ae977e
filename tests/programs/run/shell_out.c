/* shell_out system|popen [VARIABLE]: runs a command through libc, without that variable. */
#include "scenario.h"

int main(int count, char **arguments)
{
    if (count > 2)
        unsetenv(arguments[2]);
    // NOLINTBEGIN(cert-env33-c)
    CHECK(system(NULL));
    int status = arguments[1][0] == 's' ? system("exit 3") : pclose(popen("exit 3", "r"));
    // NOLINTEND(cert-env33-c)
    CHECK(WEXITSTATUS(status) == 3);
    return 0;
}
