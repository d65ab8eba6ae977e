import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Keeps 100 MB of receipts and drops 200 MB of drafts, then waits for a line of input. */
public class Orders {
    static final List<byte[]> receipts = new ArrayList<>();
    static long[] latestDraft;

    static void keepReceipt() {
        receipts.add(new byte[1000 - 16]);
    }

    static void writeDraft() {
        latestDraft = new long[250 - 2];
    }

    public static void main(String[] arguments) throws IOException {
        for (int order = 0; order < 100_000; order++) {
            keepReceipt();
            writeDraft();
        }
        System.out.println("ready");
        System.in.read();
    }
}
