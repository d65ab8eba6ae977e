import java.nio.ByteBuffer;

/** Takes native memory for a direct buffer, collects garbage and starts another program. */
public class Buffers {
    static ByteBuffer kept;

    public static void main(String[] arguments) throws Exception {
        kept = ByteBuffer.allocateDirect(50_000_000);
        long length = 0;
        for (int i = 0; i < 200_000; i++)
            length += Integer.toString(i).length();
        System.gc();
        System.out.println(length);
        System.exit(new ProcessBuilder("echo", "from a child").inheritIO().start().waitFor());
    }
}
