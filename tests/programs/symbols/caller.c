/* Calls into the library that it is linked with. */
void entry(void);

int main(void)
{
    entry();
    return 0;
}
