import com.android.ddmlib.AllocationInfo;
import com.android.ddmlib.AllocationsParser;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Reads a REAL payload with ddmlib. "print FILE" lists the records; "time FILE" gives the
 * nanoseconds of the fastest of several parses, once the JIT has warmed up.
 */
public class ParseRecent {
    public static void main(String[] arguments) throws Exception {
        byte[] payload = Files.readAllBytes(Path.of(arguments[1]));
        if (arguments[0].equals("time")) {
            System.out.println(fastest(payload));
            return;
        }
        StringBuilder text = new StringBuilder();
        for (AllocationInfo record : AllocationsParser.parse(ByteBuffer.wrap(payload))) {
            text.append(record.getAllocNumber()).append('|').append(record.getSize()).append('|')
                .append(record.getThreadId()).append('|').append(record.getAllocatedClass());
            for (StackTraceElement frame : record.getStackTrace())
                text.append('|').append(frame);
            text.append('\n');
        }
        System.out.print(text);
    }

    private static long fastest(byte[] payload) {
        long fastest = Long.MAX_VALUE;
        for (int round = 0; round < 15; round++) {
            long start = System.nanoTime();
            if (AllocationsParser.parse(ByteBuffer.wrap(payload)).length == 0)
                throw new IllegalStateException("no records");
            fastest = Math.min(fastest, System.nanoTime() - start);
        }
        return fastest;
    }
}
